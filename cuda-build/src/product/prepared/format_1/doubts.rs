//! Looks for the faults that a bundle of format 1 can have.
//!
//! Only the compiler could tell for certain, so these are signs in the options, the manifest and the sources' text. A
//! false one costs a compile or, with no toolkit, a variable that accepts the bundle.

use super::options::Options;
use crate::base::error::Result;
use crate::plan::InputKind;
use crate::plan::{Input, Plan};
use crate::product::prepared::origin::new_lookalikes;
use crate::product::prepared::stored_sources::StoredSources;
use crate::stage::preprocess::HeaderNames;
use cuda_image::__private::manifest::{Body, Field, Manifest, Origin, TypeDef};
use cuda_image::{Cubin, Suffix, Version};
use std::fs;
use std::path::Path;

/// The first sign of a fault, as words that follow "where".
pub fn possible_fault(plan: &Plan, manifest: &Manifest, sources: &StoredSources<'_>) -> Result<Option<&'static str>> {
    if plan.inputs.iter().any(|input| input.is_variant) {
        return Ok(Some("a file is given twice, as only the last of them was built"));
    }
    for input in &plan.inputs {
        if let Some(fault) = in_options(input, &Options::of(plan, input)?, manifest) {
            return Ok(Some(fault));
        }
    }
    Ok(sources.in_headers().or_else(|| sources.in_types(manifest)))
}

impl StoredSources<'_> {
    fn in_headers(&self) -> Option<&'static str> {
        let folders = &self.tree.folders;
        if folders.iter().any(|one| folders.iter().any(|other| one.name == other.name && one.path != other.path)) {
            return Some("two folders outside the crate have the same name");
        }
        let names = HeaderNames::in_source(self.text.as_bytes());
        if names.is_computed {
            return Some("a macro gives `__has_include` its header");
        }
        if names.included.iter().any(|name| Path::new(name).is_absolute()) {
            return Some("a header is included by its absolute path");
        }
        let with_includes = Origin { probed: names.included.into_iter().collect(), ..self.origin.clone() };
        let is_read_once =
            |name: String| fs::read_to_string(self.tree.path(&name)).is_ok_and(|text| text.contains("pragma once"));
        new_lookalikes(self.tree, &with_includes)
            .any(is_read_once)
            .then_some("a header with `#pragma once` was passed over")
    }

    fn in_types(&self, manifest: &Manifest) -> Option<&'static str> {
        if manifest.toolkit.is_some_and(|toolkit| toolkit < Version::new(12, 3)) {
            return Some("CUDA before 12.3 built it");
        }
        if self.text.contains("__int128") || self.text.contains("__uint128") {
            return Some("the sources use integers of 128 bits");
        }
        if manifest.types.iter().any(|ty| is_unnamed_and_shared(ty, manifest) || self.is_defined_twice(ty)) {
            return Some("two types have the same name, or none");
        }
        if manifest.types.iter().any(|ty| self.may_hide_a_field(ty)) {
            return Some("a field hides another");
        }
        let in_signature = manifest.kernels.iter().any(|kernel| has_unicode_escape(kernel.info.signature()));
        let in_field = !self.text.is_ascii() && manifest.types.iter().any(is_partial);
        if in_signature || in_field {
            return Some("a type or a field has a letter outside ASCII in its name");
        }
        None
    }

    fn is_defined_twice(&self, ty: &TypeDef) -> bool {
        let own_name = ty.name.rsplit("::").next().unwrap_or_default();
        self.text.matches(&format!("struct {own_name} {{")).count() > 1
    }

    fn may_hide_a_field(&self, ty: &TypeDef) -> bool {
        let may_hide = |field: &Field| {
            let is_brought_in = self.text.contains(&format!("::{};", field.name));
            let is_declared_twice = self.text.matches(&format!(" {};", field.name)).count() > 1;
            is_brought_in || (is_declared_twice && self.text.contains("union"))
        };
        is_partial(ty) && fields(ty).iter().any(may_hide)
    }
}

/// Whether a type has no name, and more than one field is of it.
fn is_unnamed_and_shared(ty: &TypeDef, manifest: &Manifest) -> bool {
    let all_fields = manifest.types.iter().flat_map(fields);
    let uses = all_fields.filter(|field| field.ty.leaf().to_string() == ty.name);
    ty.name.contains("{unnamed") && uses.count() > 1
}

fn is_partial(ty: &TypeDef) -> bool {
    matches!(ty.body, Body::Record { partial: true, .. })
}

/// Whether the text has `_u` and four hexadecimal digits.
fn has_unicode_escape(text: &str) -> bool {
    let starts_with_code = |rest: &str| rest.get(..4).is_some_and(|hex| u16::from_str_radix(hex, 16).is_ok());
    text.split("_u").skip(1).any(starts_with_code)
}

fn fields(ty: &TypeDef) -> &[Field] {
    if let Body::Record { fields, .. } = &ty.body { fields } else { &[] }
}

fn in_options(input: &Input, as_read: &Options, manifest: &Manifest) -> Option<&'static str> {
    let is_arithmetic = |arg: &String| ["ftz", "prec-div", "prec-sqrt", "fmad"].contains(&arg.trim_start_matches('-'));
    let lost_suffix =
        |cubin: Cubin<'_>| cubin.arch().suffix() == Suffix::Specific && !manifest.archs.contains(&cubin.arch());
    match input.kind {
        InputKind::Cuda if as_read.defines != input.flags.defines => Some("one -D defines several macros"),
        InputKind::Cuda if !input.flags.named.folders.is_empty() || !input.flags.named.files.is_empty() => {
            Some("an option for another tool names a file or a folder")
        }
        InputKind::NvvmIr if as_read.nvcc.iter().any(is_arithmetic) => {
            Some("a space comes before the value of an option for NVVM IR")
        }
        InputKind::Cubin
            if Cubin::parse(&input.bytes).is_ok_and(lost_suffix) && manifest.toolkit == Some(Version::new(12, 9)) =>
        {
            Some("a cubin for an `a` target comes from CUDA 12.9")
        }
        _ => None,
    }
}
