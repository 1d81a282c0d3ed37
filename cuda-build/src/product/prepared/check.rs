//! Does the build script's part of `cargo fatbin prepare --check`. The result is the same on every machine.

use super::choice::{PREPARE_AGAIN, Signatures, Unusable};
use super::configuration::Configuration;
use super::matching::{self, Candidate, Candidates, State};
use super::pieces;
use super::preparation::Preparation;
use crate::base::env;
use crate::base::error::{Error, Result, bail};
use crate::plan::Plan;

/// Fails unless the plan has a configuration for this target, and all that it has are up to date.
pub fn check(plan: &Plan, preparation: &Preparation) -> Result<Signatures> {
    let refuse = |why: String| {
        Error::new(Unusable::because(plan, &format!("{why}; {PREPARE_AGAIN}"), None).why.unwrap_or_default())
    };
    let Candidates { mut readable, unreadable } = matching::candidates(plan)?;
    if let Some(damage) = unreadable.into_iter().next() {
        return Err(refuse(damage));
    }
    readable.retain(|candidate| candidate.configuration.target().is_none_or(|target| target == env::target()));

    let mut current: Vec<(String, Configuration)> = Vec::new();
    let mut nearest: Option<Vec<String>> = None;
    for Candidate { file, configuration, state } in readable {
        let toolkit = configuration.toolkit.map(|toolkit| format!(" with CUDA {toolkit}")).unwrap_or_default();
        match state {
            State::OtherOptions(changes) => nearest = nearest.into_iter().chain([changes]).min_by_key(Vec::len),
            State::Outdated(changes) => {
                return Err(refuse(format!("{} since it was prepared{toolkit}", changes.join(", and "))));
            }
            State::Suspect(sign) => return Err(refuse(format!("it {sign}"))),
            State::Current => {
                if configuration.url.is_none() {
                    pieces::in_crate(&configuration.pins(&configuration.archs())).map_err(refuse)?;
                }
                current.push((file, configuration));
            }
        }
    }
    let (files, configurations): (Vec<_>, Vec<_>) = current.into_iter().unzip();
    let Some(signatures) = configurations.into_iter().next().and_then(|first| Signatures::of(first, true)) else {
        return match nearest {
            Some(changes) => Err(refuse(changes.join(", and "))),
            None => bail!("{} is not prepared for {}; {PREPARE_AGAIN}", plan.title(), env::target()),
        };
    };
    preparation.answer(plan, files, Vec::new())?;
    Ok(signatures)
}
