//! The front end for the edit loop: it compiles only the kernels that an edit can have changed.
//!
//! A text comes in, and the same [`Translation`] goes out as from a whole compile, although the instructions may differ.
//!
//! 1. A pass without optimisation gives a [`Survey`] of the text, which is compared with the last build's.
//! 2. An undocumented pass of the front end compiles the kernels that differ.
//! 3. Their PTX is [joined](join) with the last build's.
//!
//! Any [`Doubt`] on the way leads to a whole compile, and is noted in the trace. What is joined is stored only as the
//! [`Baseline`] of the next edit, which no ordinary build reads.

mod baseline;
mod doubt;
mod graph;
mod join;
mod lowered;
mod passes;
mod survey;

use crate::base::error::Result;
use crate::stage::front_end::{Declarations, FrontEnd, Translation, compile_whole, is_compiled, translate};
use crate::syntax::ptx::{Kind, Linkage, Module};
use baseline::{Baseline, Shelf};
use cuda_image::__private::{demangle, list};
use doubt::Doubt;
use join::{Surveyed, join};
use passes::Part;
use std::collections::BTreeSet;
use std::{panic, thread};
use survey::{Changed, LoweredSurvey, Survey};

/// A text's survey, and the declarations from the same pass.
struct Current {
    survey: Survey,
    declarations: Declarations,
}

/// What a build starts from.
enum Start {
    Last(Box<Baseline>),
    /// Nothing, for this reason.
    Afresh(&'static str),
}

/// What an edit calls for.
enum Decision<'a> {
    /// These kernels are compiled, if there are any, and joined with the rest of the last build's.
    Recompile {
        kernels: BTreeSet<String>,
        last: &'a Baseline,
        current: &'a Current,
    },
    Whole(Doubt),
}

/// What a second thread has compiled, on a guess, while the survey was made.
enum HeadStart {
    Nothing,
    Part(Result<Part, Doubt>),
    Whole(Doubt, Result<Translation>),
}

/// Like [`translate`]. `product` names the bundle or library, each of which has its own last build.
pub fn translate_changes(front_end: &FrontEnd<'_>, product: &str, threads: usize) -> Result<Translation> {
    if let Err(doubt) = passes::check_fit(front_end) {
        note_whole(front_end, &doubt);
        return translate(front_end, threads);
    }
    let shelf = Shelf::new(front_end, product);
    let start = match shelf.last() {
        Some(last) if shelf.is_current(&last) => return Ok(last.translation),
        _ if is_compiled(front_end) => Start::Afresh("the cache has that"),
        Some(last) => Start::Last(Box::new(last)),
        None => Start::Afresh("this is its first incremental build"),
    };

    let (current, head_start) = if threads > 1 {
        thread::scope(|scope| {
            let surveying = scope.spawn(|| survey(front_end));
            let head_start = head_start(front_end, &start, threads);
            (surveying.join().unwrap_or_else(|payload| panic::resume_unwind(payload)), head_start)
        })
    } else {
        (survey(front_end), HeadStart::Nothing)
    };

    let whole = |doubt: &Doubt| {
        note_whole(front_end, doubt);
        compile_whole(front_end, threads)
    };
    let translation = match head_start {
        HeadStart::Whole(doubt, translation) => {
            note_whole(front_end, &doubt);
            translation?
        }
        head_start => match decide(&start, &current) {
            Decision::Recompile { kernels, last, current } => {
                update(front_end, kernels, last, current, head_start).or_else(|doubt| whole(&doubt))?
            }
            Decision::Whole(doubt) => whole(&doubt)?,
        },
    };
    if let Ok(current) = &current {
        shelf.store(&current.survey, &translation);
    }
    Ok(translation)
}

/// Compiles the whole text, after ptxas has rejected what [`translate_changes`] gave. The fault may lie in the joining.
pub fn translate_anew(front_end: &FrontEnd<'_>, product: &str) -> Result<Translation> {
    if passes::check_fit(front_end).is_err() {
        return translate(front_end, 1);
    }
    note_whole(front_end, &Doubt::new("ptxas has rejected the code"));
    let translation = compile_whole(front_end, 1)?;
    if let Ok(current) = survey(front_end) {
        Shelf::new(front_end, product).store(&current.survey, &translation);
    }
    Ok(translation)
}

fn survey(front_end: &FrontEnd<'_>) -> Result<Current, Doubt> {
    let (ptx, declarations) = passes::unoptimised(front_end)?;
    let read = || Survey::new(&LoweredSurvey::read(&declarations.lowered)?, &Module::parse(&ptx)?);
    let survey = front_end.tools.runner.time("fingerprint", &front_end.subject(), read)?;
    Ok(Current { survey, declarations })
}

/// Starts on what the lowered C alone shows to have changed.
fn head_start(front_end: &FrontEnd<'_>, start: &Start, threads: usize) -> HeadStart {
    let whole = |doubt| HeadStart::Whole(doubt, compile_whole(front_end, threads));
    let last = match start {
        Start::Last(last) => last,
        Start::Afresh(reason) => return whole(Doubt::new(*reason)),
    };
    let Ok(declarations) = front_end.check() else { return HeadStart::Nothing };
    let Ok(source) = LoweredSurvey::read(&declarations.lowered) else { return HeadStart::Nothing };
    let guess = source.changed_kernels(&last.survey);
    if guess.is_most() {
        whole(most_have_changed(&guess))
    } else if guess.kernels.is_empty() {
        HeadStart::Nothing
    } else {
        HeadStart::Part(passes::select(front_end, guess.kernels))
    }
}

fn decide<'a>(start: &'a Start, current: &'a Result<Current, Doubt>) -> Decision<'a> {
    let last = match start {
        Start::Last(last) => last,
        Start::Afresh(reason) => return Decision::Whole(Doubt::new(*reason)),
    };
    let current = match current {
        Ok(current) => current,
        Err(Doubt(reason)) => return Decision::Whole(Doubt::new(reason)),
    };
    let changed = current.survey.changed_kernels(&last.survey);
    if changed.is_most() {
        return Decision::Whole(most_have_changed(&changed));
    }
    let mut kernels = changed.kernels;
    if kernels.is_empty() && current.survey.has_any_change(&last.survey) {
        // A changed variable comes with any kernel.
        let Some(smallest) = current.survey.smallest_kernel() else {
            return Decision::Whole(Doubt::new("it has no kernel"));
        };
        kernels.insert(smallest.clone());
    }
    Decision::Recompile { kernels, last, current }
}

/// The last build's code, with the `wanted` kernels replaced.
fn update(
    front_end: &FrontEnd<'_>,
    wanted: BTreeSet<String>,
    last: &Baseline,
    Current { survey, declarations }: &Current,
    head_start: HeadStart,
) -> Result<Translation, Doubt> {
    let part = match head_start {
        HeadStart::Part(Err(doubt)) => return Err(doubt),
        HeadStart::Part(Ok(part)) if part.kernels.is_superset(&wanted) => Some(part),
        _ if wanted.is_empty() => None,
        _ => Some(passes::select(front_end, wanted)?),
    };

    let runner = &front_end.tools.runner;
    let code = runner.time("join", &front_end.subject(), || joined(last, survey, part.as_ref()))?;
    runner.note(CHOOSE, &front_end.subject(), &describe(&survey.changed_kernels(&last.survey)));
    let log = part.map_or_else(|| declarations.log.clone(), |part| part.log);
    Ok(Translation { code: code.into_bytes(), declarations: Some(declarations.clone()), cubin: None, log })
}

fn joined(last: &Baseline, survey: &Survey, part: Option<&Part>) -> Result<String, Doubt> {
    let old = Module::parse(&last.translation.code)?;
    let new = match part {
        Some(part) => Module::parse(&part.ptx)?,
        None => Module { header: old.header, definitions: Vec::new() },
    };
    let defined = new.definitions.iter().filter(|one| one.kind == Kind::Kernel && one.linkage != Linkage::External);
    let compiled: BTreeSet<_> = defined.map(|kernel| kernel.name.to_owned()).collect();
    if part.is_some_and(|part| part.kernels != compiled) {
        return Err(Doubt::new("the compiler did not compile the kernels that it was asked for, and only those"));
    }
    join(Surveyed { module: &old, survey: &last.survey }, Surveyed { module: &new, survey })
}

/// The trace's word for the decision.
const CHOOSE: &str = "choose the kernels of";

fn note_whole(front_end: &FrontEnd<'_>, Doubt(reason): &Doubt) {
    front_end.tools.runner.note(CHOOSE, &front_end.subject(), &format!("all, because {reason}"));
}

fn most_have_changed(changed: &Changed) -> Doubt {
    Doubt::new(format!("{} of {} have changed", changed.kernels.len(), changed.total))
}

fn describe(changed: &Changed) -> String {
    if changed.kernels.is_empty() {
        return "none".to_owned();
    }
    list(changed.kernels.iter().map(|symbol| demangle(symbol).name))
}

/// Reads the bytes as both forms, and joins what they give with itself.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let (lowered, ptx) = bytes.split_at(memchr::memmem::find(bytes, b".version").unwrap_or(0));
    let (Ok(source), Ok(module)) = (LoweredSurvey::read(lowered), Module::parse(ptx)) else { return };
    let Ok(survey) = Survey::new(&source, &module) else { return };
    let side = Surveyed { module: &module, survey: &survey };
    let _ = join(side, side);
}
