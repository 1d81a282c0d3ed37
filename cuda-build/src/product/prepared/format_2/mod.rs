//! Looks for the faults that a bundle of format 2 can have, and so one of format 1 too.

use super::stored_sources::StoredSources;
use crate::base::error::Result;
use crate::plan::Plan;
use crate::product::nearer::adds_an_input;
use crate::product::recipe::{Joining, mode_of};
use crate::stage::front_end::Mode;
use crate::toolkit::archs::Request;
use cuda_image::__private::manifest::Manifest;
use cuda_image::{Arch, Suffix};

/// How a source asks for the features of an `a` or `f` target.
const FEATURE_TESTS: [&str; 5] = [
    "__CUDA_ARCH_FEAT_",
    "__CUDA_ARCH_SPECIFIC__",
    "__CUDA_ARCH_FAMILY_SPECIFIC__",
    "__CUDA_ARCH_HAS_FEATURE__",
    "NV_HAS_FEATURE_SM",
];

/// How a source names the code of such a target in CUTLASS, whose own headers are not there to be read if they are from git.
const CUTLASS_NAMES: [&str; 6] = ["Sm90", "SM90", "Sm10", "SM10", "Sm120", "SM120"];

/// The first sign of a fault, as words that follow "where".
pub fn possible_fault(plan: &Plan, manifest: &Manifest, sources: &StoredSources<'_>) -> Result<Option<&'static str>> {
    Ok(first_sign(plan, &Request::declared(&plan.archs)?, manifest, sources))
}

fn first_sign(
    plan: &Plan,
    declared: &Request,
    manifest: &Manifest,
    sources: &StoredSources<'_>,
) -> Option<&'static str> {
    let is_relocatable = mode_of(plan, &Vec::from_iter(&plan.inputs), Joining::Linked) != Mode::WholeProgram;
    if is_relocatable && sources.mention("__CUDACC_RDC__") {
        return Some("relocatable code tests `__CUDACC_RDC__`");
    }

    let with_features = |plain: Arch| Arch::new(plain.number(), Suffix::Specific);
    let lacks_features = |arch: &Arch| {
        arch.number() >= 90 && arch.suffix() == Suffix::None && !manifest.archs.contains(&with_features(*arch))
    };
    let mut plain = manifest.archs.iter().copied().filter(lacks_features);
    let has_git_headers = plan.inputs.iter().any(|input| !input.flags.checkouts.is_empty());
    let mentions_any = |names: &[&str]| names.iter().any(|name| sources.mention(name));
    let has_macro_for = |plain: Arch| {
        plan.inputs.iter().any(|input| input.flags.defines_for(plain) != input.flags.defines_for(with_features(plain)))
    };
    let tests_features = mentions_any(&FEATURE_TESTS) || (has_git_headers && mentions_any(&CUTLASS_NAMES));
    let named = declared.list.named().archs();
    if plain.clone().any(|arch| !named.contains(&arch) && (tests_features || has_macro_for(arch))) {
        return Some("the sources have code for an `a` target such as sm_90a, and the bundle has only the plain one");
    }
    if plain.any(|arch| !named.contains(&arch) && adds_an_input(plan, with_features(arch), arch)) {
        return Some("a source is limited to an `a` target that was not built");
    }

    let variables = &manifest.variables;
    let is_repeated = |name: &str| variables.iter().filter(|other| other.name == name).count() > 1;
    let own_name = |name: &str| name.rsplit("::").next().unwrap_or_default().to_owned();
    let mut repeated = variables.iter().filter(|variable| !variable.constant && is_repeated(&variable.name));
    repeated
        .any(|variable| sources.has_header_with(plan, &own_name(&variable.name)))
        .then_some("several files have a copy of a header's variable, and a handle writes only one")
}
