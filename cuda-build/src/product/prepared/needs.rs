//! Finds what a library's objects need of shared libraries on its author's machine, and looks for that on a user's.

use super::configuration::{Need, NeededLibrary};
use crate::base::error::{Error, Result};
use crate::base::{cargo, watch};
use crate::plan::{HostOptions, Plan, StandardLibrary};
use crate::product::library::linking::{Found, link_into, link_standard_library};
use crate::toolkit::shared_library::{SharedLibrary, found_by, rusts_linker};
use crate::toolkit::{Tools, libraries};
use cuda_image::__private::{demangle, list};
use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

/// Before release 2.34, glibc has its functions in all of these.
const C_FILES: [&str; 5] = ["libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"];
/// What starts the symbols of the namespace `std`. Red Hat's compilers take newer ones from an archive, which a user lacks.
const OF_STD: [&str; 8] = ["_ZSt", "_ZNSt", "_ZNKSt", "_ZTVSt", "_ZTVNSt", "_ZTTNSt", "_ZTISt", "_ZTINSt"];

/// A library that is needed, as this machine has it.
pub struct Met {
    library: NeededLibrary,
    path: PathBuf,
}

impl NeededLibrary {
    /// The files that have its symbols, with its own first.
    fn files(&self) -> Vec<&str> {
        match self {
            Self::C => C_FILES.into(),
            Self::Cpp(name) if name == "c++" => vec!["libc++.so.1", "libc++abi.so.1", "libgcc_s.so.1"],
            Self::Cpp(_) => vec!["libstdc++.so.6", "libgcc_s.so.1"],
            Self::Toolkit(soname) => vec![soname],
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.library, &self.version) {
            (NeededLibrary::C, Some(version)) => write!(f, "glibc {}", version.trim_start_matches("GLIBC_")),
            (NeededLibrary::C, None) => f.write_str("glibc"),
            (NeededLibrary::Cpp(name), Some(version)) => write!(f, "lib{name} with {version}"),
            (NeededLibrary::Cpp(name), None) => write!(f, "lib{name}"),
            (NeededLibrary::Toolkit(soname), _) => f.write_str(soname),
        }
    }
}

/// Sorts the `required` symbols by the library that has them. The others are for the crate's Rust, or for another crate, to define.
pub fn of_symbols(tools: &Tools, plan: &Plan, linked: &[&Found], mut required: BTreeSet<String>) -> Result<Vec<Need>> {
    let folder = tools.runner.scratch.folder()?;
    let mut needs = Vec::new();
    for Found { path, .. } in linked {
        let unreadable =
            || Error::new(format!("cannot prepare {}: {} is no shared library", plan.title(), path.display()));
        let file = SharedLibrary::read(path).ok_or_else(unreadable)?;
        let soname =
            file.soname.clone().unwrap_or_else(|| path.file_name().unwrap_or_default().to_string_lossy().into());
        let symbols;
        (symbols, required) = required.into_iter().partition(|symbol| file.defines(symbol));
        needs.push(Need { library: NeededLibrary::Toolkit(soname), version: None, symbols });
    }
    let is_libcxx = StandardLibrary::is_libcxx(&plan.inputs, &HostOptions::read(&plan.inputs)?);
    let cpp = NeededLibrary::Cpp(if is_libcxx { "c++" } else { "stdc++" }.to_owned());
    for (library, prefix) in [(cpp, "GLIBCXX_"), (NeededLibrary::C, "GLIBC_")] {
        let paths =
            library.files().into_iter().filter_map(|file| found_by(tools.toolkit.host.command(folder.path()), file));
        let files = Vec::from_iter(paths.filter_map(|path| SharedLibrary::read(&path)));
        let is_its = |symbol: &String| {
            files.iter().any(|file| file.defines(symbol)) || OF_STD.iter().any(|start| symbol.starts_with(start))
        };
        let symbols: BTreeSet<_>;
        (symbols, required) = required.into_iter().partition(is_its);
        // An object asks for no version, so it links wherever the symbol is.
        let first_version = |symbol: &String| {
            let versions = files.iter().flat_map(|file| file.versions_of(symbol));
            versions.filter_map(|version| numbers(version.strip_prefix(prefix)?)).min()
        };
        let version = symbols.iter().filter_map(first_version).max();
        let version = version.map(|numbers| format!("{prefix}{}", list(numbers).replace(", ", ".")));
        needs.push(Need { library, version, symbols });
    }
    Ok(needs)
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}

impl Need {
    /// The library on this machine, or words on what it lacks. There is none if nothing is needed of it.
    pub fn meet(&self, plan: &Plan) -> Result<Option<Met>, String> {
        let find = |file: &str| match self.library {
            NeededLibrary::Toolkit(_) => libraries::find_without_toolkit(file, &plan.environment.library_folders),
            _ => found_by(rusts_linker(), file),
        };
        if self.symbols.is_empty() && self.library == NeededLibrary::C {
            return Ok(None);
        }
        let files = self.library.files();
        let Some(path) = find(files[0]) else {
            return Err(format!(
                "it needs {self}, and there is no {} to link; install it, or add its folder to LIBRARY_PATH",
                files[0]
            ));
        };
        let _ = watch::time_of(&path);
        let mut lacking = Vec::from_iter(&self.symbols);
        let mut paths = [path.clone()].into_iter().chain(files[1..].iter().filter_map(|file| find(file)));
        while let Some(symbol) = lacking.first() {
            let Some(next) = paths.next() else {
                return Err(format!("it needs {self}, and {} has no `{}`", path.display(), demangle(symbol).name));
            };
            let file = SharedLibrary::read(&next).unwrap_or_default();
            lacking.retain(|symbol| !file.defines(symbol));
        }
        Ok(Some(Met { library: self.library.clone(), path }))
    }
}

impl Met {
    /// Has Cargo link this very file, under a name that no other release of it has. `folder` is the library's own.
    pub fn link(&self, plan: &Plan, folder: &Path) -> Result<()> {
        let name = self.library.files()[0].trim_start_matches("lib").replace(".so.", "-");
        match &self.library {
            NeededLibrary::C => {}
            NeededLibrary::Toolkit(_) => Found { name, path: self.path.clone() }.link(folder)?,
            NeededLibrary::Cpp(prepared_with) => {
                let host = HostOptions::read(&plan.inputs)?;
                match StandardLibrary::read(&plan.inputs, &host) {
                    Some(chosen) if chosen.is_static || host.has_static_crt => {
                        link_standard_library(StandardLibrary { name: prepared_with.clone(), ..chosen });
                    }
                    // `libc++.so` is a script that names the library of its ABI too.
                    Some(_) if prepared_with == "c++" => cargo::link_library(prepared_with),
                    // Only a C++ compiler brings a `libstdc++.so`.
                    Some(_) => {
                        link_into(folder, &format!("lib{name}.so"), &self.path)?;
                        cargo::link_library(&name);
                    }
                    None => {}
                }
            }
        }
        Ok(())
    }
}
