//! Asks nvcc itself for layouts.
//!
//! The lowered C cannot be trusted for them: it spells `__int128` as `long long`, hides some enums, and leaves out
//! structs that are only pointed to. So C++ that computes each size and offset is appended to the source, and the
//! values are read from the lowered C of a pass that generates no code.

use super::lowered::Lowered;
use super::tokens::{integer, split};
use crate::compile::FrontEnd;
use crate::error::{Cause, Result};
use cuda_image::__private::parse_type;
use cuda_image::{MAX_TYPE_DEPTH, Type};
use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;

pub const PREFIX: &str = "__cuda_probe_";
const FILE: &str = "cuda-build-probe";

/// The suppressed diagnostics are those for private members and for `offsetof` in a class with a base.
const PRELUDE: &str = "
#pragma nv_diag_suppress 265,269,330,410,1427
template <class T> struct __cuda_probe_tag {};
template <class T> struct __cuda_probe_leaf { typedef T type; };
template <class T> struct __cuda_probe_leaf<T *> : __cuda_probe_leaf<T> {};
template <class T> struct __cuda_probe_leaf<T *const> : __cuda_probe_leaf<T> {};
template <class T, unsigned long long N> struct __cuda_probe_leaf<T[N]> : __cuda_probe_leaf<T> {};
template <class T, class = void> struct __cuda_probe_of { typedef char type; enum { known = 0 }; };
template <class T> struct __cuda_probe_of<T, decltype(void(sizeof(T)))> { typedef T type; enum { known = 1 }; };
";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Question {
    /// A type's size and alignment, by its name and a way to spell it.
    Layout(String, String),
    /// A field's offset, size and true type, by the names of the type and the field.
    Field(String, String),
    /// Which kernel a template instance is.
    Instance(String),
}

/// The compiler's answers.
pub struct Answers {
    /// The lowered C of the source with the questions. It defines more types than the source's own.
    pub lowered: Lowered,
    asked: Vec<Question>,
}

impl Answers {
    /// Asks about `roots`, all the types that they lead to, and the source's template instances.
    pub fn ask(front_end: &FrontEnd<'_>, lowered: Lowered, roots: &BTreeSet<String>) -> Result<Self> {
        let mut answers = Self { lowered, asked: Vec::new() };
        let mut unanswerable = BTreeSet::new();
        // Each round can show the fields of a type that was only pointed to, or rule out questions.
        for _ in 0..MAX_TYPE_DEPTH {
            let mut questions = answers.questions(roots, &unanswerable);
            let instances = front_end.text.unit.input.instances.iter();
            let instances = instances.map(|(instance, _)| (Question::Instance(instance.clone()), 0));
            questions.extend(instances.filter(|(question, _)| !unanswerable.contains(question)));
            if questions.iter().map(|(question, _)| question).eq(&answers.asked) {
                break;
            }
            match front_end.check_with("measure the types of", &source(&questions, &answers.lowered)) {
                Ok(translation) => {
                    let short_long = front_end.session.toolkit.host.msvc;
                    answers.lowered = Lowered::parse(&String::from_utf8_lossy(translation.lowered()), short_long);
                    answers.asked = questions.into_iter().map(|(question, _)| question).collect();
                }
                Err(error) if error.cause() == Cause::Rejected => {
                    let failed = failed_lines(&error.to_string());
                    let failed: Vec<_> = failed.iter().filter_map(|line| questions.get(line.checked_sub(1)?)).collect();
                    // A field's question fails with its type's, which may yet be spelled another way.
                    let is_root_cause = |(question, parent): &&&(Question, usize)| {
                        !matches!(question, Question::Field(..)) || !failed.contains(&&questions[*parent])
                    };
                    let before = unanswerable.len();
                    unanswerable.extend(failed.iter().filter(is_root_cause).map(|(question, _)| question.clone()));
                    if unanswerable.len() == before {
                        break;
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(answers)
    }

    /// Each question, with the index of the one about its type's layout.
    fn questions(&self, roots: &BTreeSet<String>, unanswerable: &BTreeSet<Question>) -> Vec<(Question, usize)> {
        // A kernel can hide a type of the same name, which a keyword brings back.
        let by_name =
            |name: &String| ["", "struct ", "union ", "enum "].map(|keyword| format!("{keyword}::{name}")).to_vec();
        let mut queue: VecDeque<_> = roots.iter().map(|name| (name.clone(), by_name(name), 0)).collect();
        let (mut questions, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some((name, spellings, depth)) = queue.pop_front() {
            let mut layouts = spellings.into_iter().map(|spelling| Question::Layout(name.clone(), spelling));
            let Some(layout) = layouts.find(|layout| !unanswerable.contains(layout)) else { continue };
            if depth > MAX_TYPE_DEPTH || !seen.insert(name.clone()) {
                continue;
            }
            let parent = questions.len();
            questions.push((layout, parent));
            for field in self.lowered.definition(&name).unwrap_or_default().fields {
                let question = Question::Field(name.clone(), field.name.clone());
                if unanswerable.contains(&question) {
                    continue;
                }
                questions.push((question, parent));
                if let Type::Named { name, .. } = field.ty.leaf() {
                    // This reaches types that have no name, too.
                    let spelling = format!("{PREFIX}leaf<decltype({PREFIX}t{parent}::{})>::type", field.name);
                    let by_field = name.contains('{').then_some(spelling);
                    queue.push_back((
                        name.clone(),
                        by_field.map_or_else(|| by_name(name), |spelling| vec![spelling]),
                        depth + 1,
                    ));
                }
            }
        }
        questions
    }

    fn variable(&self, kind: char, asks: impl Fn(&Question) -> bool) -> Option<&super::lowered::Variable> {
        self.lowered.variables.get(&format!("{PREFIX}{kind}{}", self.asked.iter().position(asks)?))
    }

    fn numbers(&self, asks: impl Fn(&Question) -> bool) -> Option<Vec<u64>> {
        let value: Vec<_> = self.variable('n', asks)?.value.iter().map(String::as_str).collect();
        split(value.get(1..value.len().checked_sub(1)?)?, ",")
            .into_iter()
            .map(|n| integer(n)?.try_into().ok())
            .collect()
    }

    /// A complete type's size and alignment and, for an enum, whether it is signed.
    pub fn layout(&self, name: &str) -> Option<(u64, u64, bool)> {
        match self.numbers(|question| matches!(question, Question::Layout(asked, _) if asked == name))?[..] {
            [1, size, align, signed] => Some((size, align, signed != 0)),
            _ => None,
        }
    }

    /// A field's offset and size, and its type as the mangler sees it.
    pub fn field(&self, record: &str, field: &str) -> Option<(u64, u64, Type)> {
        let asks = |question: &Question| matches!(question, Question::Field(r, f) if r == record && f == field);
        let [offset, size] = self.numbers(asks)?[..] else { return None };
        let Type::Named { name: tag, .. } = &self.variable('f', asks)?.declaration.ty else { return None };
        Some((
            offset,
            size,
            tag.split_once('<').and_then(|(_, ty)| ty.strip_suffix('>')).map_or(Type::Void, parse_type),
        ))
    }

    /// The symbol of a template instance.
    pub fn instance(&self, instance: &str) -> Option<&str> {
        let variable =
            self.variable('i', |question| matches!(question, Question::Instance(asked) if asked == instance))?;
        variable.value.iter().map(String::as_str).rfind(|token| token.contains("_Z"))
    }
}

/// The C++ for the questions, one on each line.
fn source(questions: &[(Question, usize)], lowered: &Lowered) -> String {
    let mut text = format!("{PRELUDE}#line 1 \"{FILE}\"\n");
    for (index, (question, parent)) in questions.iter().enumerate() {
        let (ty, numbers) =
            (format!("{PREFIX}t{parent}"), format!("__attribute__((device)) unsigned long long {PREFIX}n{index}[]"));
        let _ = match question {
            Question::Layout(name, spelling) => {
                let is_enum = lowered.enums.contains_key(name);
                let signed = if is_enum { format!("(__underlying_type({ty}))-1 < 1") } else { "0".to_owned() };
                // The pointer arithmetic makes the lowered C define the type.
                writeln!(
                    text,
                    "typedef {PREFIX}of<{spelling}>::type {ty}; \
                     {numbers} = {{{PREFIX}of<{spelling}>::known, sizeof({ty}), alignof({ty}), {signed}}}; \
                     __attribute__((global)) void {PREFIX}k{index}({ty} **p) {{ *p += 1; }}"
                )
            }
            Question::Field(_, field) => writeln!(
                text,
                "{numbers} = {{__builtin_offsetof({ty}, {field}), sizeof({ty}::{field})}}; \
                 __attribute__((device)) {PREFIX}tag<decltype({ty}::{field})> {PREFIX}f{index};"
            ),
            Question::Instance(instance) => {
                writeln!(text, "__attribute__((device)) void *{PREFIX}i{index} = (void *)&{instance};")
            }
        };
    }
    text
}

/// The lines of the questions that a compiler's errors point to.
fn failed_lines(errors: &str) -> BTreeSet<usize> {
    let direct =
        errors.split(FILE).skip(1).filter_map(|rest| rest.strip_prefix('(')?.split_once("): error")?.0.parse().ok());
    let through_template = errors.split(" at line ").skip(1).filter_map(|rest| {
        let (line, file) = rest.split_once(" of ")?;
        line.parse().ok().filter(|_| file.trim_start_matches('"').starts_with(FILE))
    });
    direct.chain(through_template).collect()
}
