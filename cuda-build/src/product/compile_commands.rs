//! Describes a build's sources to clangd, in the place of compiling them.
//!
//! A file with each plan's part of `compile_commands.json` goes to `cargo fatbin compile-commands`, and the macros are told
//! that the product is absent.

use super::kinds::write_absent;
use super::pipeline::Resources;
use super::{prepared, search};
use crate::base::env;
use crate::base::error::Result;
use crate::base::files::update;
use crate::plan::{Include, Input, InputKind, Plan, PreInclude};
use crate::runner::cache::Key;
use crate::toolkit::Toolkit;
use cuda_image::{Arch, Suffix};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Set by `cargo fatbin compile-commands`, to a new folder for the results.
pub const VARIABLE: &str = "CUDA_BUILD_COMPILE_COMMANDS";

/// clang refuses an architecture that it does not know, and knows those up to this one from release 18 on.
const NEWEST_FOR_CLANG: u32 = 90;
/// nvcc's own default.
const DEFAULT_STANDARD: &str = "c++17";

/// One entry of `compile_commands.json`.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// The crate's root.
    pub directory: PathBuf,
    pub file: PathBuf,
    pub arguments: Vec<String>,
}

/// The folder for the results, if the command is running.
pub fn wanted_in() -> Option<PathBuf> {
    env::var(VARIABLE).map(PathBuf::from)
}

pub fn write(plans: &[Plan], results: &Path) -> Result<()> {
    let Some(first) = plans.first() else { return Ok(()) };
    let nvcc = search::find_nvcc_for(&first.out_dir)?.required()?;
    let resources = Resources::open(&nvcc, &Vec::from_iter(plans))?;
    let toolkit = &resources.tools.toolkit;
    let mut entries = Vec::new();
    for plan in plans {
        let archs = prepared::request(&plan.archs, toolkit)?.targets(toolkit)?.archs();
        let files = plan.inputs.chunk_by(Input::is_same_file);
        entries.extend(files.filter_map(|variants| entry(variants, &archs, toolkit)));
        write_absent(plan)?;
    }
    let name = Key::new("commands").part(env::crate_root().as_os_str().as_encoded_bytes()).part(first.title()).finish();
    update(&results.join(name.to_string()), &serde_json::to_vec(&entries).expect("the paths are UTF-8"))
}

/// The entry of a file, if it is a source. clangd reads only one, so that is for the newest architecture that it knows.
fn entry(variants: &[Input], built: &BTreeSet<Arch>, toolkit: &Toolkit) -> Option<Entry> {
    let variant_for = |arch: Arch| variants.iter().find(|input| input.is_built_for(arch));
    let known = |archs: &mut dyn Iterator<Item = Arch>| {
        archs.filter(|&arch| arch.number() <= NEWEST_FOR_CLANG && variant_for(arch).is_some()).max()
    };
    let arch = known(&mut built.iter().copied())
        .or_else(|| known(&mut toolkit.archs.iter().copied()))
        .unwrap_or(Arch::new(NEWEST_FOR_CLANG, Suffix::Specific));
    let input = variant_for(arch).unwrap_or(&variants[0]);

    let mut arguments = match input.kind {
        InputKind::Cuda => cuda_arguments(arch, toolkit),
        InputKind::Cpp => vec!["clang++".to_owned(), "-xc++".to_owned()],
        InputKind::C => vec!["clang".to_owned(), "-xc".to_owned()],
        _ => return None,
    };
    if input.kind != InputKind::C {
        arguments.push(format!("-std={}", input.flags.value(&["-std", "--std"]).unwrap_or(DEFAULT_STANDARD)));
    }
    arguments.extend(preprocessor_arguments(input, arch));
    for folder in toolkit.include_folders() {
        arguments.extend(["-isystem".to_owned(), text(folder)]);
    }
    arguments.extend(["-c".to_owned(), text(&input.path)]);
    Some(Entry { directory: env::crate_root(), file: input.path.clone(), arguments })
}

fn cuda_arguments(arch: Arch, toolkit: &Toolkit) -> Vec<String> {
    let mut arguments = vec!["clang++".to_owned(), "-xcuda".to_owned(), format!("--cuda-gpu-arch={arch}")];
    arguments.extend(toolkit.roots().first().map(|root| format!("--cuda-path={}", text(root))));
    arguments.extend(["--no-cuda-version-check", "-nocudalib"].map(String::from));
    arguments
}

fn preprocessor_arguments(input: &Input, arch: Arch) -> Vec<String> {
    let flags = &input.flags;
    let mut arguments = Vec::new();
    for Include { folder, system } in &flags.includes {
        arguments.extend([if *system { "-isystem" } else { "-I" }.to_owned(), text(&folder.path)]);
    }
    arguments.extend(flags.defines.iter().map(|define| define.as_flag()));
    if input.kind == InputKind::Cuda {
        arguments.extend(flags.defines_for(arch).iter().map(|define| define.as_flag()));
    }
    for PreInclude { given, .. } in &flags.pre_includes {
        arguments.extend(["-include".to_owned(), given.clone()]);
    }
    arguments
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
