//! Has nvcc itself vouch for each type, field and pointee.
//!
//! The lowered C cannot be trusted for them: it spells `__int128` as `long long`, hides some enums, and leaves out
//! structs that are only pointed to. So [questions](super::question) are appended to the source, in passes that generate
//! no code. A pass can show the fields of a struct that was only pointed to, which the next one asks about.

use super::escapes::Escapes;
use super::expansion::{self, Expansion, Reading};
use super::lowered::{Definitions, Lowered};
use super::question::{self, Answer, FieldAnswer, Leaf, Question};
use super::spelling::Spelling;
use crate::base::error::{Cause, Error, Result};
use crate::stage::front_end::FrontEnd;
use crate::stage::preprocess::instance_function;
use cuda_image::__private::demangle_in_full;
use cuda_image::{MAX_TYPE_DEPTH, Type};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

/// The most types of one source that are reached only through a pointer in a struct. A template can make endless ones.
pub const MAX_POINTEES: usize = 1024;
/// The most pointers to instances of templates between a parameter and a type. A template can make such a chain without end,
/// and each link takes a pass of the compiler.
pub const MAX_INSTANCE_POINTERS: usize = 16;

/// One pass for each level, and as many again for questions that the compiler refuses.
const MAX_PASSES: usize = 2 * MAX_TYPE_DEPTH;

/// A type to be vouched for: the leaf of a parameter, a variable or a field.
#[derive(Clone)]
pub struct Candidate {
    /// As the lowered C has it.
    pub lowered: Type,
    /// The ways to write it, in the order to try them.
    pub spellings: Vec<Spelling>,
}

/// How far the questions about a [`Candidate`] have come.
enum Progress<'a> {
    Vouched { spelling: &'a Spelling, leaf: &'a Leaf },
    ToAsk(&'a Spelling),
    Unreachable,
}

/// What came of asking a question.
enum Reply {
    Answered(Answer),
    /// The compiler refused it, or its answer is not understood.
    Refused,
}

/// A type that a [walk](Probe::walk) has yet to look at.
struct Visit {
    candidate: Candidate,
    /// How many fields lie between it and a parameter or variable.
    level: usize,
    /// How many of those are pointers to instances of templates.
    pointers: usize,
    is_pointee: bool,
}

/// The questions about one source, and the compiler's answers.
pub struct Probe<'a> {
    pub definitions: Definitions,
    pub escapes: Escapes<'a>,
    /// The tags that lie past a limit.
    pub past_limit: HashSet<String>,
    /// Why the questions ended early, if the compiler failed on something other than one of them.
    pub failure: Option<Error>,
    /// Every question that has been asked.
    answers: HashMap<Question, Reply>,
    /// The spelling that is known to lead to each tag.
    spellings: HashMap<String, Spelling>,
    /// Each template instance as the user has written it, and with its macros expanded.
    instances: BTreeMap<String, String>,
}

impl<'a> Probe<'a> {
    /// Asks about `roots` and `exports`, all the types that they lead to, and the source's template instances.
    pub fn run(
        front_end: &FrontEnd<'_>,
        definitions: Definitions,
        escapes: Escapes<'a>,
        roots: &[Candidate],
        exports: &[Expansion],
    ) -> Result<Self> {
        let mut probe = Self {
            definitions,
            escapes,
            past_limit: HashSet::new(),
            failure: None,
            answers: HashMap::new(),
            spellings: HashMap::new(),
            instances: BTreeMap::new(),
        };
        let unit = front_end.text.unit;
        for instance in &unit.input.instances {
            let expanded = expansion::of_instance(&instance_function(unit.anchor(), instance), escapes.text);
            probe.instances.insert(instance.cpp.clone(), expanded.unwrap_or_else(|| instance.cpp.clone()));
        }
        for pass in 0.. {
            let exported = exports.iter().filter_map(|export| probe.export_candidate(export));
            let mut questions = probe.walk(&Vec::from_iter(roots.iter().cloned().chain(exported)));
            questions.extend(exports.iter().flat_map(Expansion::readings).map(|reading| Question::Whole(reading.ty)));
            questions.extend(probe.instances.values().cloned().map(Question::Instance));
            let mut new = HashSet::new();
            questions.retain(|question| !probe.answers.contains_key(question) && new.insert(question.clone()));
            if questions.is_empty() || pass == MAX_PASSES || probe.failure.is_some() {
                break;
            }
            probe.ask(front_end, questions)?;
        }
        Ok(probe)
    }

    /// Runs one pass. It answers all the questions, or rules out some and leaves the rest for the next.
    fn ask(&mut self, front_end: &FrontEnd<'_>, questions: Vec<Question>) -> Result<()> {
        let msvc = front_end.tools.toolkit.host.msvc;
        match front_end.probe(&question::source(&questions, msvc)) {
            Ok(declarations) => {
                let lowered = Lowered::parse(&String::from_utf8_lossy(&declarations.lowered), msvc);
                for (index, question) in questions.into_iter().enumerate() {
                    let reply = question.answer(index, &lowered).map_or(Reply::Refused, Reply::Answered);
                    self.answers.insert(question, reply);
                }
                self.definitions.extend(lowered.definitions);
            }
            Err(error) if error.cause() == Cause::Rejected => {
                let indices = question::refused(&error.to_string());
                let refused: Vec<_> = indices.into_iter().filter_map(|index| questions.get(index)).collect();
                if refused.is_empty() {
                    self.failure = Some(error);
                }
                self.answers.extend(refused.into_iter().map(|question| (question.clone(), Reply::Refused)));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Every question that `roots` lead to. It supposes that an open question will bear out the lowered C, so that one
    /// pass is usually enough.
    fn walk(&mut self, roots: &[Candidate]) -> Vec<Question> {
        let root =
            |candidate: &Candidate| Visit { candidate: candidate.clone(), level: 0, pointers: 0, is_pointee: false };
        let mut queue: VecDeque<_> = roots.iter().map(root).collect();
        let mut questions = Vec::new();
        let mut visited = HashSet::new();
        let mut pointees = 0;
        while let Some(Visit { candidate, level, pointers, is_pointee }) = queue.pop_front() {
            let (spelling, is_vouched) = match self.progress(&candidate) {
                Progress::Vouched { spelling, .. } => (spelling.clone(), true),
                Progress::ToAsk(spelling) => (spelling.clone(), false),
                Progress::Unreachable => continue,
            };
            let Type::Named { name: tag, .. } = candidate.lowered else {
                questions.push(Question::Type(spelling));
                continue;
            };
            if visited.contains(&tag) {
                continue;
            }
            let pointers =
                pointers + usize::from(is_pointee && cuda_image::__private::demangle(&tag).name.contains('<'));
            if level > MAX_TYPE_DEPTH || pointers > MAX_INSTANCE_POINTERS || (is_pointee && pointees == MAX_POINTEES) {
                self.past_limit.insert(tag);
                continue;
            }
            if is_pointee {
                pointees += 1;
            }
            questions.push(Question::Type(spelling.clone()));
            for (candidate, is_pointee) in self.walk_fields(&tag, &spelling, &mut questions) {
                queue.push_back(Visit { candidate, level: level + 1, pointers, is_pointee });
            }
            if is_vouched {
                self.spellings.insert(tag.clone(), spelling);
            }
            visited.insert(tag);
        }
        questions
    }

    /// Adds a question for each field of the struct `tag`, and gives the types that they lead to, each with whether that is
    /// through a pointer.
    fn walk_fields(&self, tag: &str, owner: &Spelling, questions: &mut Vec<Question>) -> Vec<(Candidate, bool)> {
        let mut reached = Vec::new();
        for field in self.definitions.record(tag).unwrap_or_default().fields {
            let name = self.escapes.undo(&field.name);
            let question = Question::Field { owner: owner.clone(), name: name.clone() };
            let ty = match self.answers.get(&question) {
                Some(Reply::Answered(Answer::Field(answer))) => &answer.ty,
                Some(_) => continue,
                None => &field.ty,
            };
            if let Type::Named { name: field_tag, .. } = ty.leaf()
                && !is_invented(field_tag)
            {
                let candidate = Candidate { lowered: ty.leaf().clone(), spellings: vec![owner.of_field(&name)] };
                reached.push((candidate, has_pointer(ty)));
            }
            questions.push(question);
        }
        reached
    }

    fn progress<'p>(&'p self, candidate: &'p Candidate) -> Progress<'p> {
        let known = match &candidate.lowered {
            Type::Named { name: tag, .. } => self.spellings.get(tag),
            _ => None,
        };
        for spelling in known.into_iter().chain(&candidate.spellings) {
            match self.answers.get(&Question::Type(spelling.clone())) {
                None => return Progress::ToAsk(spelling),
                Some(Reply::Answered(Answer::Type(leaf)))
                    if leaf.lowered.fixed_width() == candidate.lowered.fixed_width() =>
                {
                    return Progress::Vouched { spelling, leaf };
                }
                Some(_) => {}
            }
        }
        Progress::Unreachable
    }

    /// What the compiler says of a type, if it could be asked.
    pub fn leaf<'p>(&'p self, candidate: &'p Candidate) -> Option<&'p Leaf> {
        match self.progress(candidate) {
            Progress::Vouched { leaf, .. } => Some(leaf),
            Progress::ToAsk(_) | Progress::Unreachable => None,
        }
    }

    /// What the compiler says of a struct, union or enum, if it could be asked.
    pub fn tagged(&self, tag: &str) -> Option<&Leaf> {
        let spelling = self.spellings.get(tag)?.clone();
        match self.answers.get(&Question::Type(spelling))? {
            Reply::Answered(Answer::Type(leaf)) => Some(leaf),
            _ => None,
        }
    }

    /// What the compiler says of a field, by its real name.
    pub fn field(&self, tag: &str, name: &str) -> Option<&FieldAnswer> {
        let owner = self.spellings.get(tag)?.clone();
        match self.answers.get(&Question::Field { owner, name: name.to_owned() })? {
            Reply::Answered(Answer::Field(answer)) => Some(answer),
            _ => None,
        }
    }

    /// The first way to read an export that the compiler accepts, and its type.
    pub fn export(&self, export: &Expansion) -> Option<(Reading, &FieldAnswer)> {
        export.readings().find_map(|reading| match self.answers.get(&Question::Whole(reading.ty.clone()))? {
            Reply::Answered(Answer::Field(answer)) => Some((reading, answer)),
            _ => None,
        })
    }

    fn export_candidate(&self, export: &Expansion) -> Option<Candidate> {
        let (reading, answer) = self.export(export)?;
        let lowered = Some(answer.ty.leaf().clone()).filter(|leaf| matches!(leaf, Type::Named { .. }))?;
        Some(Candidate { lowered, spellings: vec![Spelling::as_written(&reading.ty)] })
    }

    /// The spelling that is known to lead to a tag.
    pub fn spelling(&self, tag: &str) -> Option<&Spelling> {
        self.spellings.get(tag)
    }

    /// The symbol of a template instance.
    pub fn instance(&self, instance: &str) -> Option<&str> {
        match self.answers.get(&Question::Instance(self.instances.get(instance)?.clone()))? {
            Reply::Answered(Answer::Instance(symbol)) => Some(symbol),
            _ => None,
        }
    }
}

/// The struct, union or enum with this tag. `by_use` reaches it through a kernel or variable that has it.
pub fn tagged_candidate(
    tag: &str,
    by_use: Option<Spelling>,
    definitions: &Definitions,
    escapes: Escapes<'_>,
) -> Candidate {
    let name = escapes.undo(&demangle_in_full(tag).name);
    let keywords: &[&str] = if definitions.enums.contains_key(tag) { &["enum"] } else { &["struct", "union"] };
    let mut spellings = Vec::new();
    // Lambdas and unnamed types get a Rust type only as the type of a field, which gives them a name to go by.
    if !is_invented(tag)
        && let Some(plain) = Spelling::by_name("", &name)
    {
        spellings.push(plain);
        spellings.extend(by_use);
        spellings.extend(keywords.iter().filter_map(|keyword| Spelling::by_name(keyword, &name)));
    }
    Candidate { lowered: Type::named(tag, 0, 1), spellings }
}

/// Whether the front end made the struct up, as it does for a pointer to a method. Such tags change from pass to pass.
pub fn is_invented(tag: &str) -> bool {
    tag.strip_prefix("__T").or(tag.strip_prefix("__C")).is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Whether a pointer lies between the type and its leaf.
pub fn has_pointer(ty: &Type) -> bool {
    match ty {
        Type::Array(element, _) => has_pointer(element),
        _ => matches!(ty, Type::ConstPointer(_) | Type::MutPointer(_)),
    }
}
