//! Looks for nvcc on behalf of a plan. A build of documentation goes on without one, and never installs one.

use crate::base::env;
use crate::base::error::Result;
use crate::plan::Plan;
use crate::toolkit::{Search, find_nvcc};

pub fn is_for_docs() -> bool {
    env::var("DOCS_RS").is_some()
}

pub fn find_nvcc_for(plan: &Plan) -> Result<Search> {
    let install_under = if is_for_docs() { None } else { Some(plan.out_dir.as_path()) };
    find_nvcc(install_under)
}
