//! Chooses the configuration that a build on this machine takes for a plan, or says why there is none.

use super::configuration::{Configuration, HostCode, Product, StoredLibrary};
use super::coverage::Coverage;
use super::matching::{self, Candidate, Candidates, State};
use super::needs::Met;
use crate::base::env;
use crate::base::error::{Result, bail};
use crate::plan::Plan;
use crate::product::nearer::adds_an_input;
use crate::product::search;
use crate::toolkit::archs::{Origin, Request, gpus_of_target};
use cuda_image::__private::list;
use cuda_image::{Arch, Version};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

pub const MODE_VARIABLE: &str = "CUDA_BUILD_PREPARED";
/// Has a bundle used although it shows a sign of a wrong result.
const ACCEPT_VARIABLE: &str = "CUDA_BUILD_ACCEPT_PREPARED";
pub(super) const PREPARE_AGAIN: &str = "run `cargo fatbin prepare`";

/// Whether `resolve` has named this machine's GPUs for the crate's default. The script may then have made choices that do not hold
/// for the prepared architectures.
static SCRIPT_KNOWS_THE_GPU: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Auto,
    Only,
    Off,
}

pub enum Prepared {
    Usable(Box<Chosen>),
    Unusable(Unusable),
}

pub struct Chosen {
    pub configuration: Configuration,
    /// Those whose code is taken.
    pub archs: BTreeSet<Arch>,
    pub libraries: Vec<Met>,
    pub doubt: Option<Doubt>,
}

/// Why compiling could give something better.
pub struct Doubt {
    pub text: String,
    /// If only an older toolkit would.
    old_driver: Option<OldDriver>,
}

struct OldDriver {
    found: Version,
    needed: Version,
}

#[derive(Default)]
pub struct Unusable {
    /// What is wrong with the prepared code, if there is any.
    pub why: Option<String>,
    pub signatures: Option<Signatures>,
}

/// A manifest for a build that needs no code.
pub struct Signatures {
    pub product: Box<Product>,
    /// Whether it is of these very options and sources.
    pub is_exact: bool,
}

impl Mode {
    pub fn from_environment() -> Result<Self> {
        Ok(match env::var(MODE_VARIABLE).map(|value| value.trim_matches('"').to_ascii_lowercase()).as_deref() {
            None | Some("auto") => Self::Auto,
            Some("only") => Self::Only,
            Some(value) if env::is_off(value) => Self::Off,
            Some(value) => bail!("{MODE_VARIABLE} is `{value}`; set it to auto, only or off"),
        })
    }
}

impl Doubt {
    pub fn is_mended_by(&self, toolkit: Version) -> bool {
        self.old_driver.as_ref().is_none_or(|driver| toolkit.major <= driver.found.major && toolkit < driver.needed)
    }
}

impl Unusable {
    pub fn because(plan: &Plan, why: &str, signatures: Option<Signatures>) -> Self {
        Self { why: Some(format!("the prepared {} `{}` cannot be used: {why}", plan.product, plan.name)), signatures }
    }
}

impl Signatures {
    pub fn of(configuration: Configuration, is_exact: bool) -> Option<Self> {
        Some(Self { product: Box::new(configuration.product), is_exact })
    }
}

pub fn note_told_to_script(request: &Request) {
    SCRIPT_KNOWS_THE_GPU.fetch_or(request.origin == Origin::NativeDefault, Ordering::Relaxed);
}

pub fn choose(plan: &Plan) -> Result<Prepared> {
    let Candidates { readable, unreadable } = matching::candidates(plan)?;
    if readable.is_empty() && unreadable.is_empty() {
        return Ok(Prepared::Unusable(Unusable::default()));
    }
    let request = Request::new(&plan.archs, None)?;
    if request.origin == Origin::NativeDefault && SCRIPT_KNOWS_THE_GPU.load(Ordering::Relaxed) {
        return Ok(Prepared::Unusable(Unusable::because(
            plan,
            "the build script has asked for this machine's GPUs",
            None,
        )));
    }
    let mut usable = Vec::new();
    let mut rejected = Vec::new();
    for Candidate { configuration, state, .. } in readable {
        match judge(plan, &request, &configuration, &state) {
            Ok(Fit { archs, libraries, doubt }) => usable.push(Chosen { configuration, archs, libraries, doubt }),
            Err(rejection) => rejected.push((rejection, configuration)),
        }
    }
    // With no driver to ask, the oldest toolkit's code runs on the most machines.
    let prefers_newest = gpus_of_target().is_ok();
    usable.sort_by_key(|chosen| {
        let Configuration { format, toolkit, .. } = chosen.configuration;
        let doubt = chosen.doubt.as_ref().map(|doubt| doubt.old_driver.is_some());
        (doubt, Reverse(format), Reverse(toolkit.filter(|_| prefers_newest)), toolkit)
    });
    if let Some(best) = usable.into_iter().next() {
        return Ok(Prepared::Usable(Box::new(best)));
    }

    let nearest = rejected.into_iter().min_by_key(|(rejection, _)| rejection.distance);
    let why = match (&nearest, unreadable.first()) {
        (Some((rejection, _)), damage) if damage.is_none() || rejection.distance <= Distance::Target => {
            rejection.why.clone()
        }
        (_, damage) => format!("{}; {PREPARE_AGAIN}", damage.map_or("", String::as_str)),
    };
    let signatures = nearest
        .and_then(|(rejection, configuration)| Signatures::of(configuration, rejection.distance <= Distance::Target));
    Ok(Prepared::Unusable(Unusable::because(plan, &why, signatures)))
}

/// How a configuration can be used here.
struct Fit {
    archs: BTreeSet<Arch>,
    libraries: Vec<Met>,
    doubt: Option<Doubt>,
}

struct Rejection {
    distance: Distance,
    why: String,
}

/// What keeps a configuration from being used, from the least to the most. The user is told of the nearest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    Machine,
    Target,
    Suspicion,
    Sources,
    /// With the number of differences.
    Options(usize),
}

fn judge(plan: &Plan, request: &Request, configuration: &Configuration, state: &State) -> Result<Fit, Rejection> {
    let reject = |distance, why: String| Rejection { distance, why };
    let changed = |changes: &[String]| format!("{}; {PREPARE_AGAIN}", changes.join(", and "));
    let mut doubts = Vec::new();
    match state {
        State::OtherOptions(changes) => return Err(reject(Distance::Options(changes.len()), changed(changes))),
        State::Outdated(changes) => return Err(reject(Distance::Sources, changed(changes))),
        State::Suspect(sign) if accepts_suspects() => doubts.push(sign.clone()),
        State::Suspect(sign) => {
            let remedy =
                format!("prepare it again, install a toolkit, or set {ACCEPT_VARIABLE}=1 to use it all the same");
            return Err(reject(Distance::Suspicion, format!("it {sign}; {remedy}")));
        }
        State::Current => {}
    }
    if let Some(target) = configuration.target().filter(|target| *target != env::target()) {
        return Err(reject(
            Distance::Target,
            format!("it is for {target}, and none is prepared for {}", env::target()),
        ));
    }
    if let Product::Library(StoredLibrary { host: HostCode::Withheld(reason), .. }) = &configuration.product {
        return Err(reject(Distance::Machine, format!("it has only signatures, because {reason}")));
    }

    let coverage = match Coverage::of(configuration, request) {
        Ok(Some(coverage)) => coverage,
        Ok(None) if request.origin == Origin::NativeDefault => {
            doubts.push("has no code for a GPU of this machine".to_owned());
            Coverage::whole(configuration)
        }
        Ok(None) => {
            let why = format!("{}; unset {} to use it", matching::other_archs(configuration, request), request.origin);
            return Err(reject(Distance::Machine, why));
        }
        Err(error) => return Err(reject(Distance::Machine, error.to_string())),
    };
    let stand_ins = coverage.stand_ins.iter();
    let lacking =
        list(stand_ins.filter(|one| !one.is_as_good || adds_an_input(plan, one.asked, one.given)).map(|one| &one.name));
    if !lacking.is_empty() {
        doubts.push(format!("lacks some of what {} stands for: {lacking}", request.origin));
    }
    let needs = configuration.shipped().into_iter().flat_map(|code| &code.needs);
    let libraries = needs.filter_map(|need| need.meet(plan).transpose()).collect::<Result<_, _>>();
    let libraries = libraries.map_err(|why| reject(Distance::Machine, why))?;

    // Code in the crate costs nothing to get, so a narrower list keeps all of it.
    let coverage = if configuration.url.is_some() { coverage } else { Coverage::whole(configuration) };
    let driver = gpus_of_target().ok();
    let old_driver = driver.and_then(|driver| {
        Some(OldDriver { found: driver.version, needed: coverage.needs_newer_driver(configuration, driver)? })
    });
    if let Some(OldDriver { found, needed }) = &old_driver {
        doubts.push(format!("needs a driver for CUDA {needed}, and this machine's is for {found}"));
    }
    let old_driver = old_driver.filter(|_| doubts.len() == 1);
    let text = format!("the prepared {} `{}` {}", plan.product, plan.name, doubts.join(", and "));
    Ok(Fit { archs: coverage.archs, libraries, doubt: (!doubts.is_empty()).then_some(Doubt { text, old_driver }) })
}

/// Whether a bundle with a sign of a wrong result may be used. Documentation runs no kernel.
fn accepts_suspects() -> bool {
    search::is_for_docs() || env::var(ACCEPT_VARIABLE).is_some_and(|value| env::is_on(&value))
}
