//! Describes a library's API: the functions of all its files, with one list of their types.

use super::conflict::Site;
use super::names;
use super::types::{BundleTypes, DeclaredTypes};
use crate::base::error::Result;
use crate::plan::Input;
use crate::stage::exports::{Exports, Function, Unbound};
use crate::stage::host::{LeftOutStub, guard_symbol};
use crate::stage::interface::Interface;
use cuda_image::__private::manifest::{HostFunction, HostSymbol, Library, Presence};
use cuda_image::Arch;
use std::collections::HashSet;

/// What one of a library's files exports.
pub struct FileExports<'a> {
    pub input: &'a Input,
    /// The architecture that it was read for.
    pub arch: Arch,
    pub exports: &'a Exports,
    pub placement: Placement<'a>,
}

pub enum Placement<'a> {
    Built {
        /// The symbol that only its object defines.
        mark: &'a str,
        /// The index of its device code among the library's modules.
        module: Option<usize>,
    },
    LeftOut,
}

/// Adds the functions and types to `library`, and gives the warnings. `files` are in the order of the archive, with those
/// that are left out last. `constants` has what `export` asks of each file, on each architecture.
pub fn describe_library(
    library: &mut Library,
    files: &[FileExports<'_>],
    constants: &[(Arch, Interface)],
) -> Result<Vec<String>> {
    let declared = files.iter().map(|file| DeclaredTypes {
        site: Site { arch: file.arch, source: &file.input.label },
        types: &file.exports.types,
    });
    let exported = constants
        .iter()
        .map(|(arch, one)| DeclaredTypes { site: Site { arch: *arch, source: &one.source }, types: &one.types });
    let types = BundleTypes::merge(declared.chain(exported))?;
    library.exported = super::exported::merge(constants.iter().map(|(arch, one)| (*arch, one)), &types)?;

    let mut warnings = Vec::new();
    for (_, Interface { source, warnings: of_types, .. }) in constants {
        warnings.extend(of_types.iter().map(|warning| format!("in {source}, {warning}")));
    }
    // Of two definitions, the linker takes the first.
    let mut defined = HashSet::new();
    for file in files {
        let source = &file.input.label;
        warnings.extend(file.exports.warnings.iter().map(|warning| format!("in {source}, {warning}")));
        for Unbound { name, reason } in &file.exports.unbound {
            if defined.insert(name) {
                warnings.push(format!("in {source}, `{name}` gets no binding, because {reason}"));
                library.unbound.insert(name.clone(), reason.clone());
            }
        }
        for function in &file.exports.functions {
            let is_instance = matches!(function.symbol, HostSymbol::Pointer(_));
            let is_first = defined.insert(&function.name);
            // An instance with a name that is taken gets a `_` after it, unless it only stands in for a built one.
            if is_first || (is_instance && matches!(file.placement, Placement::Built { .. })) {
                library.functions.push(bind(function, file, &types));
            }
        }
    }
    library
        .functions
        .sort_by_key(|function| (function.name.clone(), matches!(function.symbol, HostSymbol::Pointer(_))));
    library.types = types.definitions;
    names::assign_in_library(library);
    Ok(warnings)
}

fn bind(function: &Function, file: &FileExports<'_>, types: &BundleTypes<'_>) -> HostFunction {
    let source = file.input.label.clone();
    let mut prototype = function.prototype.clone();
    prototype.map_types(&|ty| types.rename(&source, ty));
    let presence = match file.placement {
        Placement::Built { mark, module } => {
            Presence::Built { mark: mark.to_owned(), guard: function.convention.as_ref().map(guard_symbol), module }
        }
        Placement::LeftOut => Presence::LeftOut {
            archs: file.input.arch_limit().unwrap_or_default().to_owned(),
            stub: LeftOutStub::new(&function.name, file.input).symbol(),
        },
    };
    let Function { name, cpp_name, signature, symbol, .. } = function.clone();
    HostFunction { name, cpp_name, signature, source: file.input.name(), symbol, prototype, presence }
}
