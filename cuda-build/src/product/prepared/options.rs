//! Describes the options that prepared code was made with, and tells how they differ from a plan's.

use crate::base::error::Result;
use crate::plan::{Cudart, HostOptions, Plan, ProductKind};
use std::collections::{BTreeMap, BTreeSet};

/// The words of each input's options, and of the product's own.
pub type Options = BTreeMap<String, Vec<String>>;

/// A machine may set these for all its builds, and they change no code.
const INERT: [&str; 6] = [
    "-allow-unsupported-compiler",
    "--allow-unsupported-compiler",
    "-Wno-deprecated-gpu-targets",
    "--Wno-deprecated-gpu-targets",
    "-w",
    "--disable-warnings",
];

pub fn describe(plan: &Plan) -> Result<Options> {
    let mut options = plan.describe();
    if plan.product == ProductKind::Library {
        let mut words = Vec::from_iter(plan.link.libraries.iter().map(|library| format!("link {library}")));
        words.extend((plan.link.cudart != Cudart::default()).then(|| format!("cudart {:?}", plan.link.cudart)));
        let for_host = plan.inputs.iter().filter(|input| input.kind.is_host_only());
        words.extend(for_host.map(|input| format!("{} is {:?}", input.name(), input.kind)));
        options.insert("library".to_owned(), words);
        options.insert("CXXFLAGS and CFLAGS".to_owned(), HostOptions::read(&plan.inputs)?.describe(&plan.inputs));
    }
    Ok(options)
}

/// The words that can change the code.
pub fn that_matter(words: &[String]) -> impl Iterator<Item = &String> {
    words.iter().filter(|word| !INERT.contains(&word.as_str()))
}

pub fn changes(before: &Options, now: &Options) -> Vec<String> {
    let change = |name: &String| match (before.get(name), now.get(name)) {
        (Some(before), Some(now)) if that_matter(before).ne(that_matter(now)) => {
            Some(format!("the options of {name} were {before:?} but are {now:?}"))
        }
        (None, _) => Some(format!("{name} was added")),
        (_, None) => Some(format!("{name} was removed")),
        _ => None,
    };
    BTreeSet::from_iter(now.keys().chain(before.keys())).into_iter().filter_map(change).collect()
}
