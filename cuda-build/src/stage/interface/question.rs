//! Writes the probe's questions for the compiler, and reads its answers.
//!
//! [`source`] turns questions into C++ that goes after the user's source. [`Question::answer`] finds an answer in the
//! lowered C that the compiler makes of that, and [`refused`] finds the questions that its errors are about.
//!
//! Each question is one line that needs no other, so an error rules out only the question that it points to.

use super::escapes::in_source;
use super::lowered::Lowered;
use super::spelling::Spelling;
use super::tokens::{PREFIX, integer, split};
use cuda_image::Type;
use std::collections::BTreeSet;

/// The file that the compiler's errors place the questions in.
pub const FILE: &str = "cuda-build-probe";

/// `@` stands for [`PREFIX`]. The suppressed diagnostics are those for private members and for `offsetof` in a class
/// with a base.
pub const PRELUDE: &str = "
#pragma nv_diag_suppress 265,269,330,410,1427
template <class T> struct @tag {};
template <class T> struct @is { typedef T type; };
template <class T> struct @bare : @is<T> {};
template <class T> struct @bare<const T> : @is<T> {};
template <class T> struct @bare<volatile T> : @is<T> {};
template <class T> struct @bare<const volatile T> : @is<T> {};
template <class T> struct @peel : @is<T> {};
template <class T> struct @leaf : @peel<typename @bare<T>::type> {};
template <class T> struct @peel<T *> : @leaf<T> {};
template <class T> struct @peel<T *__restrict> : @leaf<T> {};
template <class T> struct @peel<T &> : @leaf<T> {};
template <class T> struct @peel<T &&> : @leaf<T> {};
template <class T, decltype(sizeof 0) N> struct @peel<T[N]> : @leaf<T> {};
template <int I, class F> struct @param;
template <class A, class... B> struct @param<0, void (*)(A, B...)> : @is<A> {};
template <int I, class A, class... B> struct @param<I, void (*)(A, B...)> : @param<I - 1, void (*)(B...)> {};
template <class T, class = void> struct @whole : @is<char> { enum { known = 0 }; };
template <class T> struct @whole<T, decltype(void(sizeof(T)))> : @is<T> { enum { known = 1 }; };
template <class T, bool = __is_class(T) || __is_union(T)> struct @number : @whole<T> {};
template <class T> struct @number<T, true> : @is<char> { enum { known = 0 }; };
template <class T, bool = __is_enum(T)> struct @sign { enum { value = 0 }; };
template <class T> struct @sign<T, true> { enum { value = (__underlying_type(T))-1 < (__underlying_type(T))1 }; };

template <class T> struct @object : @is<T> {};
template <class T> struct @object<T &> : @is<T> {};
";

/// `@initial<T>::value` is that of an [`Initialisation`]. The host's compiler takes it too. Without the function, nvcc would
/// refuse a constructor that is only for the host.
pub const INITIALISATION: &str = "
template <int> struct @void { typedef void type; };
template <class T> constexpr int @construct(decltype(void(T{})) * = 0) { return void(T{}), 0; }
template <class T, class = void> struct @constant { enum { value = 2 }; };
template <class T> struct @constant<T, typename @void<@construct<T>()>::type> { enum { value = 1 }; };
template <class T, bool = __is_trivially_constructible(T)> struct @initial { enum { value = 0 }; };
template <class T> struct @initial<T, false> : @constant<T> {};
";

/// How `T{}` gets its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Initialisation {
    Zeros,
    /// The compiler can work it out.
    Constant,
    Unknown,
}

impl Initialisation {
    pub fn of_number(number: u64) -> Self {
        [Self::Zeros, Self::Constant].get(number as usize).copied().unwrap_or(Self::Unknown)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Question {
    /// Which type this is, and its layout. Asking also makes the lowered C define it.
    Type(Spelling),
    /// The place and the type of the field that this name leads to.
    Field { owner: Spelling, name: String },
    /// What this type is, with its pointers and arrays. The answer is that for a field of the type.
    Whole(String),
    /// Which kernel a template instance is.
    Instance(String),
}

pub enum Answer {
    Type(Leaf),
    Field(FieldAnswer),
    /// The kernel's symbol.
    Instance(String),
}

/// What is left of a type under its pointers and arrays.
pub struct Leaf {
    /// As the lowered C has it: a tag, or a number that may stand for an enum or for a wider number.
    pub lowered: Type,
    /// The mangled name of a template's instance for the true type.
    pub witness: String,
    /// `None` for an incomplete type. A field's answer has it only for numbers and enums.
    pub layout: Option<Layout>,
    pub is_signed_enum: bool,
    /// Only the answer for a type has it.
    pub initialisation: Initialisation,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

pub struct FieldAnswer {
    pub offset: u64,
    pub size: u64,
    /// As the lowered C has it.
    pub ty: Type,
    pub leaf: Leaf,
}

/// The C++ that asks the questions. With `msvc`, the front end knows only Microsoft's syntax for attributes.
pub fn source(questions: &[Question], msvc: bool) -> String {
    let device = device_attribute(msvc);
    let global = if msvc { "__declspec(__global__)" } else { "__attribute__((global))" };
    let mut text = format!("{}#line 1 \"{FILE}\"\n", [PRELUDE, INITIALISATION].concat().replace('@', PREFIX));
    for (index, question) in questions.iter().enumerate() {
        let leaf = format!("{PREFIX}leaf{index}");
        let owner_type = format!("{PREFIX}owner{index}");
        // The three variables that `Question::answer` reads.
        let report = |measure: &str, declared: &str, more_numbers: &str| {
            let initial = if matches!(question, Question::Type(_)) {
                format!("{PREFIX}initial<{PREFIX}whole<{leaf}>::type>::value")
            } else {
                "0".to_owned()
            };
            let measured = format!("{PREFIX}{measure}<{leaf}>");
            format!(
                "{device} unsigned long long {PREFIX}numbers{index}[] = {{{measured}::known, sizeof({measured}::type), \
                 alignof({measured}::type), {PREFIX}sign<{leaf}>::value, {initial}{more_numbers}}}; \
                 {device} {declared} *{PREFIX}declared{index}; {device} {PREFIX}tag<{leaf}> {PREFIX}witness{index};"
            )
        };
        text += &match question {
            // The pointer arithmetic is what makes the lowered C define the type.
            Question::Type(spelling) => format!(
                "{} {} {global} void {PREFIX}step{index}({PREFIX}whole<{leaf}>::type **p) {{ *p += 1; }}\n",
                spelling.typedef(&leaf),
                report("whole", &leaf, "")
            ),
            Question::Field { owner, name } => {
                let name = in_source(name);
                let ty = format!("decltype({owner_type}::{name})");
                let place = format!(", __builtin_offsetof({owner_type}, {name}), sizeof({owner_type}::{name})");
                let typedefs = format!("{} typedef {PREFIX}leaf<{ty}>::type {leaf};", owner.typedef(&owner_type));
                format!("{typedefs} {}\n", report("number", &ty, &place))
            }
            Question::Whole(ty) => {
                let typedefs = format!("using {owner_type} = {ty}; typedef {PREFIX}leaf<{owner_type}>::type {leaf};");
                format!("{typedefs} {}\n", report("number", &owner_type, &format!(", 0, sizeof({owner_type})")))
            }
            Question::Instance(instance) => format!("{device} void *{PREFIX}instance{index} = (void *)&{instance};\n"),
        };
    }
    text
}

/// What `__device__` has become in a preprocessed text.
pub fn device_attribute(msvc: bool) -> &'static str {
    if msvc { "__declspec(__device__)" } else { "__attribute__((device))" }
}

impl Question {
    /// The answer in `lowered`, where this was the question at `index`.
    pub fn answer(&self, index: usize, lowered: &Lowered) -> Option<Answer> {
        let variable = |role: &str| lowered.variables.get(&format!("{PREFIX}{role}{index}"));
        if let Self::Instance(_) = self {
            let symbol = variable("instance")?.value.iter().rfind(|token| token.contains("_Z"))?;
            return Some(Answer::Instance(symbol.clone()));
        }
        let numbers = numbers(&variable("numbers")?.value)?;
        let (&[known, size, align, signed, initialisation], place) = numbers.split_first_chunk()?;
        let (Type::ConstPointer(ty) | Type::MutPointer(ty)) = &variable("declared")?.declaration.ty else {
            return None;
        };
        let Type::Named { name: witness, .. } = &variable("witness")?.declaration.ty else { return None };
        let leaf = Leaf {
            lowered: ty.leaf().clone(),
            witness: witness.clone(),
            layout: (known == 1).then_some(Layout { size, align }),
            is_signed_enum: signed == 1,
            initialisation: Initialisation::of_number(initialisation),
        };
        Some(match *place {
            [offset, size] => Answer::Field(FieldAnswer { offset, size, ty: Type::clone(ty), leaf }),
            _ => Answer::Type(leaf),
        })
    }
}

/// The numbers in an initialiser like `{1ULL, 2ULL}`.
fn numbers(initialiser: &[String]) -> Option<Vec<u64>> {
    let tokens: Vec<_> = initialiser.iter().map(String::as_str).collect();
    let ["{", list @ .., "}"] = &tokens[..] else { return None };
    split(list, ",").into_iter().map(|number| integer(number)?.try_into().ok()).collect()
}

/// The indices of the questions that a compiler's errors point to.
pub fn refused(errors: &str) -> BTreeSet<usize> {
    let direct = errors.split(FILE).skip(1).filter_map(line_of_error);
    let through_template = errors.split(" at line ").skip(1).filter_map(line_of_instantiation);
    direct.chain(through_template).filter_map(|line| line.checked_sub(1)).collect()
}

/// The line number in text that starts like `(12): error`.
fn line_of_error(text: &str) -> Option<usize> {
    let (line, _) = text.strip_prefix('(')?.split_once("): error")?;
    line.parse().ok()
}

/// The line number in text that starts like `12 of FILE`, if the file is that of the questions.
fn line_of_instantiation(text: &str) -> Option<usize> {
    let (line, file) = text.split_once(" of ")?;
    if !file.trim_start_matches('"').starts_with(FILE) {
        return None;
    }
    line.parse().ok()
}
