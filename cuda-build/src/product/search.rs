//! Looks for nvcc on behalf of a build that writes to some folder. A build of documentation goes on without one, and never installs one.

use crate::base::env;
use crate::base::error::Result;
use crate::toolkit::{Search, find_nvcc};
use std::path::Path;

pub fn is_for_docs() -> bool {
    env::var("DOCS_RS").is_some()
}

pub fn find_nvcc_for(out_dir: &Path) -> Result<Search> {
    let install_under = if is_for_docs() { None } else { Some(out_dir) };
    find_nvcc(install_under)
}
