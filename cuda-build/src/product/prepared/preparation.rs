//! What `cargo fatbin prepare` asks of a crate's build script, and what the script answers.

use crate::base::env;
use crate::base::error::Result;
use crate::base::files::update;
use crate::plan::{ArchOptions, HostOptions, PREPARE_VARIABLE, Plan};
use crate::toolkit::Toolkit;
use crate::toolkit::archs::{Origin, Request};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// What the name of an answer's file ends with.
pub const ANSWER: &str = "answer";

pub struct Preparation {
    pub only_checks: bool,
    /// Where the answers, the configurations and their pieces go.
    pub results: PathBuf,
}

/// What the script says of one product.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// The files of its configurations: the one in the results or, in a check, those in the crate.
    pub files: Vec<String>,
    /// The files in the crate that have the same configuration in an earlier format.
    pub replaced: Vec<String>,
    /// Whether cuda-build has its feature `download`.
    pub can_download: bool,
}

impl Preparation {
    pub fn current() -> Option<Self> {
        let value = env::var(PREPARE_VARIABLE)?;
        let (mode, rest) = value.split_once(':')?;
        let (package, folder) = rest.split_once(':')?;
        (package == env::package()).then(|| Self { only_checks: mode == "check", results: folder.into() })
    }

    pub fn answer(&self, plan: &Plan, files: Vec<String>, replaced: Vec<String>) -> Result<()> {
        let answer = Answer { files, replaced, can_download: cfg!(feature = "download") };
        let json = serde_json::to_vec(&answer).expect("an answer has only strings");
        update(&self.results.join(format!("{}.{}.{ANSWER}", plan.name, plan.product)), &json)
    }
}

/// The list of architectures that holds. What is being prepared is for other machines, so its default ignores this one's GPU.
pub fn request(options: &ArchOptions, toolkit: &Toolkit) -> Result<Request> {
    let request = Request::new(options, Some(toolkit))?;
    if request.origin == Origin::NativeDefault && Preparation::current().is_some() {
        return Request::declared(options);
    }
    Ok(request)
}

/// The options of a library's host code. What is being prepared is for other machines, and for every profile.
pub fn host_options(plan: &Plan) -> Result<HostOptions> {
    let options = HostOptions::read(&plan.inputs)?;
    Ok(if Preparation::current().is_some() { options.for_other_machines() } else { options })
}
