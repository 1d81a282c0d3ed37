//! Writes a library's archive.
//!
//! Cargo gets it under a name that has the hash of its content, because sccache does not hash every archive that a crate links.
//! It is also written under the plan's own name, for `#[link]` attributes and other tools.

use super::objects::ArchiveMember;
use crate::base::env;
use crate::base::error::{Error, Result};
use crate::base::files::update;
use crate::plan::Plan;
use crate::product::output;
use crate::runner::cache::Key;
use crate::toolkit::{Tools, libraries};
use std::fs;
use std::path::PathBuf;

pub struct Archive {
    /// What the linker is to look for.
    pub name: String,
    /// It is new in each build, and has nothing but the archive.
    pub folder: PathBuf,
    /// Whether the plan's output folder has it under the plan's name.
    pub has_plain_name: bool,
}

/// The cc crate knows the target's archiver, and the variables that choose another.
pub fn write(plan: &Plan, tools: &Tools, members: &[ArchiveMember]) -> Result<Archive> {
    let content =
        members.iter().fold(Key::lasting("archive"), |key, member| key.part(&member.name).part(&member.object));
    let name = format!("{}-{}", plan.name, &content.finish().to_hex()[..16]);
    let folder = plan.out_dir.join(format!("{}.libraries", plan.name));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;

    let objects = plan.out_dir.join(format!("{}.objects", plan.name));
    let mut archiver = cc::Build::new();
    archiver.target(&env::target()).host(&env::host()).opt_level(0).debug(false);
    archiver.out_dir(&folder).cargo_metadata(false);
    for ArchiveMember { name, object } in members {
        update(&objects.join(name), object)?;
        archiver.object(objects.join(name));
    }
    output::remove_where(&objects, |file| members.iter().all(|member| member.name != file));
    archiver.try_compile(&name).map_err(|error| Error::new(format!("cannot archive {}: {error}", plan.title())))?;

    // Whatever else the program links would find ours in the place of the system's library of that name.
    let has_plain_name = !libraries::is_of_system(tools, &plan.name)?;
    for (start, end) in [("lib", ".a"), ("", ".lib")] {
        let hashed = folder.join(format!("{start}{name}{end}"));
        let plain = plan.out_dir.join(format!("{start}{}{end}", plan.name));
        let _ = fs::remove_file(&plain);
        if has_plain_name && hashed.exists() {
            fs::copy(&hashed, &plain).map_err(Error::io("write", &plain))?;
        }
    }
    Ok(Archive { name, folder, has_plain_name })
}
