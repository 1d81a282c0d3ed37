//! The front end for the edit loop: it compiles only the kernels that an edit has changed, and [joins](join) their PTX with the
//! last build's. The instructions may differ from a whole compile's, so no ordinary build reads the result.
//!
//! Any [`Doubt`] on the way leads to a whole compile, and is noted in the trace.

mod join;
mod select;

use crate::base::error::Result;
use crate::runner::cache::Key;
use crate::stage::edit::{Baseline, Change, Doubt, LoweredSurvey, Shelf, Survey, Surveys};
use crate::stage::front_end::{Declarations, FrontEnd, Translation};
use crate::stage::translate::translate;
use crate::syntax::ptx::{Kind, Linkage, Module};
use cuda_image::__private::{demangle, list};
use join::{Surveyed, join};
use select::{Part, check_fit, select};
use std::collections::BTreeSet;
use std::{panic, thread};

/// The trace's word for the decision.
const CHOOSE: &str = "choose the kernels of";

/// One text's incremental build.
struct Update<'a> {
    front_end: &'a FrontEnd<'a>,
    shelf: Shelf<'a>,
    threads: usize,
}

/// What was compiled on a guess, while the survey was made.
enum HeadStart {
    Nothing,
    Part(Result<Part, Doubt>),
    Whole(Result<Translation>),
}

/// Like [`translate`]. `product` names the bundle or library, each of which has its own last build.
pub fn translate_changes(front_end: &FrontEnd<'_>, product: &str, threads: usize) -> Result<Translation> {
    if let Err(Doubt(reason)) = check_fit(front_end) {
        note(front_end, &format!("all, because {reason}"));
        return translate(front_end, threads);
    }
    let update = Update { front_end, shelf: Shelf::of_product(front_end, product), threads };
    let is_cached = || front_end.tools.runner.stored(front_end.compile_step(1).key()).is_some();
    match update.shelf.last() {
        Some(last) if last.digest == front_end.text.digest => Ok(last.translation),
        _ if is_cached() => update.whole(Doubt::new("the cache has that")),
        Some(last) => update.since(&last),
        // The survey is for the next edit.
        None => update.beside_survey(|| update.whole(Doubt::new("this is its first incremental build"))).1,
    }
}

/// Compiles the whole text, after ptxas has rejected what [`translate_changes`] gave. The fault may lie in the joining.
pub fn translate_anew(front_end: &FrontEnd<'_>, product: &str) -> Result<Translation> {
    if check_fit(front_end).is_err() {
        return translate(front_end, 1);
    }
    let update = Update { front_end, shelf: Shelf::of_product(front_end, product), threads: 1 };
    update.whole(Doubt::new("ptxas has rejected the code"))
}

impl Update<'_> {
    fn whole(&self, Doubt(reason): Doubt) -> Result<Translation> {
        note(self.front_end, &format!("all, because {reason}"));
        let step = self.front_end.compile_step(self.threads);
        let outputs = self.front_end.tools.runner.run(&step)?;
        self.shelf.store(step.key())?;
        self.front_end.translation(outputs)
    }

    /// Does `work`, and surveys the current text meanwhile if there is a second thread.
    fn beside_survey<T>(&self, work: impl FnOnce() -> T) -> (Result<Survey, Doubt>, T) {
        let front_end = self.front_end;
        let survey = || Survey::of(front_end, front_end.text.whole());
        if self.threads == 1 {
            let result = work();
            return (survey(), result);
        }
        thread::scope(|scope| {
            let surveying = scope.spawn(survey);
            let result = work();
            (surveying.join().unwrap_or_else(|payload| panic::resume_unwind(payload)), result)
        })
    }

    fn since(&self, last: &Baseline) -> Result<Translation> {
        let before = match last.survey(self.front_end) {
            Ok(before) => before,
            Err(doubt) => return self.whole(doubt),
        };
        let (now, head_start) = self.beside_survey(|| self.head_start(&before));
        let guessed = match head_start {
            HeadStart::Whole(translation) => return translation,
            HeadStart::Part(part) => Some(part),
            HeadStart::Nothing => None,
        };
        let patched =
            now.and_then(|now| self.patch(last, Surveys { before: &before, now: &now }, guessed.transpose()?));
        patched.or_else(|doubt| self.whole(doubt))
    }

    /// Starts on what the lowered C alone shows to have changed.
    fn head_start(&self, before: &Survey) -> HeadStart {
        let Some(Ok(declarations)) = (self.threads > 1).then(|| self.front_end.check()) else {
            return HeadStart::Nothing;
        };
        match LoweredSurvey::read(&declarations.lowered).map(|source| source.affected_since(before).into()) {
            Ok(Change::Everything(doubt)) => HeadStart::Whole(self.whole(doubt)),
            Ok(Change::Kernels(kernels)) if !kernels.is_empty() => HeadStart::Part(select(self.front_end, kernels)),
            _ => HeadStart::Nothing,
        }
    }

    /// The last build's code, with the kernels replaced that have changed.
    fn patch(&self, last: &Baseline, surveys: Surveys<'_>, guessed: Option<Part>) -> Result<Translation, Doubt> {
        let (front_end, Surveys { before, now }) = (self.front_end, surveys);
        let changed = match Change::since(last, front_end, Some(surveys)) {
            Change::Nothing => BTreeSet::new(),
            Change::Kernels(kernels) => kernels,
            Change::Everything(doubt) => return Err(doubt),
        };
        let mut wanted = changed.clone();
        if wanted.is_empty() && now.has_any_change(before) {
            // A changed variable comes with any kernel.
            wanted.insert(now.smallest_kernel().ok_or_else(|| Doubt::new("it has no kernel"))?.clone());
        }
        let part = match guessed {
            Some(part) if part.kernels.is_superset(&wanted) => Some(part),
            _ if wanted.is_empty() => None,
            _ => Some(select(front_end, wanted)?),
        };

        let runner = &front_end.tools.runner;
        let code =
            runner.time("join", &front_end.subject(), || joined(&last.translation.code, surveys, part.as_ref()))?;
        let names = list(changed.iter().map(|symbol| demangle(symbol).name));
        note(front_end, if changed.is_empty() { "none" } else { &names });

        let declarations = front_end.unoptimised(&front_end.survey_step(front_end.text.whole()))?.declarations;
        let log = part.map_or_else(|| declarations.log.clone(), |part| part.log);
        let key = Key::of_this_revision("joined").digest(front_end.text.digest).part(&code).finish();
        let outputs = Declarations { log, ..declarations }.with_code(code.into_bytes());
        runner.store(key, &outputs);
        self.shelf.store(key)?;
        Ok(front_end.translation(outputs)?)
    }
}

fn joined(code: &[u8], Surveys { before, now }: Surveys<'_>, part: Option<&Part>) -> Result<String, Doubt> {
    let old = Module::parse(code)?;
    let new = match part {
        Some(part) => Module::parse(&part.ptx)?,
        None => Module { definitions: Vec::new(), ..old },
    };
    let defined = new.definitions.iter().filter(|one| one.kind == Kind::Kernel && one.linkage != Linkage::External);
    let compiled: BTreeSet<_> = defined.map(|kernel| kernel.name.to_owned()).collect();
    if part.is_some_and(|part| part.kernels != compiled) {
        return Err(Doubt::new("the compiler did not compile the kernels that it was asked for, and only those"));
    }
    join(Surveyed { module: &old, survey: before }, Surveyed { module: &new, survey: now })
}

fn note(front_end: &FrontEnd<'_>, choice: &str) {
    front_end.tools.runner.note(CHOOSE, &front_end.subject(), choice);
}

/// Reads the bytes as both forms, and joins what they give with itself.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let (lowered, ptx) = bytes.split_at(memchr::memmem::find(bytes, b".version").unwrap_or(0));
    crate::stage::merge::fuzz(ptx);
    let (Ok(survey), Ok(module)) = (Survey::read(lowered, ptx), Module::parse(ptx)) else { return };
    let side = Surveyed { module: &module, survey: &survey };
    let _ = join(side, side);
}
