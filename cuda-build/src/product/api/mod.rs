//! Describes a bundle's API: the union of what its architectures declare, checked against the compiled code.

mod budgets;
mod conflict;
mod exported;
mod kernel;
mod library;
mod names;
mod types;

pub use budgets::{Usage, check_budgets, usage_of};
pub use library::{FileExports, Placement, describe_library};
pub use types::in_full;

use crate::base::error::Result;
use crate::product::device::ArchCode;
use crate::stage::interface::{self, Interface, Place, is_users_local_static, is_users_variable};
use conflict::{Declaration, Site, differs};
use cuda_image::__private::manifest::{Kernel, Manifest, Resources, Variable};
use cuda_image::__private::{KernelFacts, demangle, kernel_info, with_other_names};
use cuda_image::{Arch, CompiledKernel, Cubin, EntryKind, Param, Ptx, Scalar, Type};
use kernel::{MergedKernel, untyped_declaration};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use types::{BundleTypes, DeclaredTypes};

/// One variable, over all architectures.
struct MergedVariable<'a> {
    /// Where it was first seen.
    first: Site<'a>,
    declared: Variable,
    place: Option<&'a Place>,
}

/// Where the cubins have a variable. If they differ, the later variant counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Memory {
    Constant,
    Global,
}

/// What is known so far of the kernels and variables, by symbol.
#[derive(Default)]
struct Union<'a> {
    kernels: BTreeMap<String, MergedKernel<'a>>,
    variables: BTreeMap<String, MergedVariable<'a>>,
    memory: HashMap<String, Memory>,
    manifest: Manifest,
    warnings: Vec<String>,
}

pub struct Description {
    /// Without its name and hashes.
    pub manifest: Manifest,
    pub warnings: Vec<String>,
}

/// Describes a bundle. A `relocatable` bundle is not linked yet.
pub fn describe(reports: &[ArchCode], relocatable: bool) -> Result<Description> {
    let declared = reports.iter().flat_map(|report| {
        let interfaces = report.findings.interfaces.iter();
        interfaces.map(|interface| DeclaredTypes {
            site: Site { arch: report.arch, source: &interface.source },
            types: &interface.types,
        })
    });
    let types = BundleTypes::merge(declared)?;
    let mut union = Union { manifest: Manifest { relocatable, ..Manifest::default() }, ..Union::default() };
    for report in reports {
        for interface in &report.findings.interfaces {
            union.declare(report, interface, &types)?;
        }
    }
    for report in reports {
        for image in &report.images {
            union.check(report, image.kind, &image.bytes)?;
        }
    }
    let Union { kernels, variables, mut manifest, mut warnings, memory } = union;
    let mut changeable = variables.iter().filter(|(_, merged)| !merged.declared.constant).peekable();
    manifest.kernels_write_nothing = !manifest.hidden_variables
        && changeable.peek().is_some()
        && changeable.all(|(symbol, _)| memory.get(symbol) == Some(&Memory::Constant));

    let (dropped, mut kernels): (Vec<_>, Vec<_>) =
        kernels.into_values().partition(|merged| merged.archs.is_empty() && merged.unbuilt.is_empty());
    for merged in dropped {
        warnings.push(format!("`{}` gets no handle: the compiler left it out", merged.declared.signature));
    }
    kernels.sort_by(|a, b| a.declared.signature.cmp(&b.declared.signature));
    let aliased: Vec<_> = kernels.iter().map(|merged| merged.declared.alias.is_some()).collect();
    for MergedKernel { declared, archs, unbuilt, resources, .. } in kernels {
        let info = kernel_info(KernelFacts {
            name: demangle(&declared.symbol).name,
            signature: declared.signature,
            symbol: declared.symbol,
            params: declared.params,
            archs: archs.into_iter().collect(),
            unbuilt_archs: unbuilt.into_iter().collect(),
        });
        let info = with_other_names(info, declared.other_names);
        manifest.kernels.push(Kernel {
            path: Vec::from_iter(declared.alias),
            info,
            resources,
            source: declared.source,
        });
    }
    manifest.variables = with_copies_joined(variables.into_values().filter(|merged| merged.declared.ty != Type::Void));
    let interfaces =
        reports.iter().flat_map(|report| report.findings.interfaces.iter().map(|one| (report.arch, &**one)));
    manifest.exported = exported::merge(interfaces, &types)?;
    manifest.types = types.definitions;
    names::assign(&mut manifest, &aliased);
    Ok(Description { manifest, warnings })
}

/// Each variable once, however many files have a copy of it from one header.
fn with_copies_joined<'a>(merged: impl Iterator<Item = MergedVariable<'a>>) -> Vec<Variable> {
    let mut variables: Vec<Variable> = Vec::new();
    let mut first_copies = HashMap::new();
    for MergedVariable { declared, place, .. } in merged {
        let origin = place.map(|place| (place, declared.name.clone(), declared.ty.fixed_width(), declared.constant));
        match origin.map(|origin| *first_copies.entry(origin).or_insert(variables.len())) {
            Some(first) if first < variables.len() => variables[first].copies.push(declared.symbol),
            _ => variables.push(declared),
        }
    }
    variables
}

/// The device runtime brings kernels and variables of its own to a link.
pub fn is_of_device_runtime(symbol: &str) -> bool {
    symbol.starts_with("__nv_static_") && symbol.contains("cuda_device_runtime")
}

impl<'a> Union<'a> {
    fn declare(&mut self, report: &ArchCode, interface: &'a Interface, types: &BundleTypes<'_>) -> Result<()> {
        let site = Site { arch: report.arch, source: &interface.source };
        self.warnings.extend(interface.warnings.iter().cloned());
        for variable in &interface.variables {
            let ty = types.rename(site.source, &variable.ty);
            self.declare_variable(site, &Variable { ty, ..variable.clone() }, interface.places.get(&variable.symbol))?;
        }
        for kernel in &interface.kernels {
            let rename = |param: &Param| Param::new(param.name().to_owned(), types.rename(site.source, param.ty()));
            let kernel = interface::Kernel { params: kernel.params.iter().map(rename).collect(), ..kernel.clone() };
            let merged = self.kernel(site, &kernel);
            merged.check_same_params(site, &kernel)?;
            merged.declared.other_names.extend(kernel.other_names);
            if report.images.is_empty() {
                merged.unbuilt.insert(report.arch);
            }
        }
        Ok(())
    }

    fn declare_variable(&mut self, site: Site<'a>, variable: &Variable, place: Option<&'a Place>) -> Result<()> {
        let entry = self.variables.entry(variable.symbol.clone());
        let known = entry.or_insert_with(|| MergedVariable { first: site, declared: variable.clone(), place });
        if known.declared.ty.fixed_width() == variable.ty.fixed_width() {
            return Ok(());
        }
        let what = format!("the variable `{}`", known.declared.name);
        let earlier = Declaration { site: known.first, text: known.declared.ty.to_string() };
        let later = Declaration { site, text: variable.ty.to_string() };
        Err(differs(&what, earlier, later))
    }

    fn kernel(&mut self, first: Site<'a>, declared: &interface::Kernel) -> &mut MergedKernel<'a> {
        self.kernels.entry(declared.symbol.clone()).or_insert_with(|| MergedKernel {
            first,
            declared: declared.clone(),
            archs: BTreeSet::new(),
            unbuilt: BTreeSet::new(),
            resources: Vec::new(),
        })
    }

    fn check(&mut self, report: &ArchCode, kind: EntryKind, bytes: &[u8]) -> Result<()> {
        if kind == EntryKind::Ptx {
            // The variables of finished PTX are not read.
            let mentions = |space: &str| memchr::memmem::find(bytes, space.as_bytes()).is_some();
            self.manifest.hidden_variables |= mentions(".global .") || mentions(".const .");
            return Ptx::parse(bytes)?.kernels().iter().try_for_each(|kernel| self.check_kernel(report, kernel));
        }
        let cubin = Cubin::parse(bytes)?;
        let toolkits = self.manifest.toolkit.into_iter().chain(cubin.toolkit());
        self.manifest.toolkit = if self.manifest.relocatable { toolkits.max() } else { toolkits.min() };
        for variable in cubin.variables().iter() {
            self.manifest.hidden_variables |= is_users_local_static(variable.symbol);
            if !is_of_device_runtime(variable.symbol) && is_users_variable(variable.symbol) {
                self.check_variable(report.arch, variable.symbol, variable.size);
                let found = if variable.is_in_constant_memory { Memory::Constant } else { Memory::Global };
                let known = self.memory.entry(variable.symbol.to_owned()).or_insert(found);
                *known = found.max(*known);
            }
        }
        for kernel in cubin.kernels().iter() {
            if !is_of_device_runtime(kernel.symbol) {
                self.check_kernel(report, kernel)?;
            }
        }
        Ok(())
    }

    /// Makes a variable an array of bytes, unless its declared type has the size that it was compiled to.
    fn check_variable(&mut self, arch: Arch, symbol: &str, size: u64) {
        let name = demangle(symbol).name;
        let unknown = Variable {
            path: Vec::new(),
            name,
            symbol: symbol.to_owned(),
            copies: Vec::new(),
            ty: Type::Void,
            constant: false,
        };
        let undeclared = MergedVariable { first: Site { arch, source: "" }, declared: unknown, place: None };
        let known = self.variables.entry(symbol.to_owned()).or_insert(undeclared);
        if known.declared.ty.size() == size {
            return;
        }
        known.declared.ty = Type::Array(Box::new(Type::Scalar(Scalar::U8)), size);
        if !known.first.source.is_empty() {
            let name = &known.declared.name;
            self.warnings.push(format!("the variable `{name}` is bytes, because its type is not understood"));
        }
    }

    fn check_kernel(&mut self, report: &ArchCode, compiled: &CompiledKernel<'_>) -> Result<()> {
        let arch = report.arch;
        self.manifest.fixed_blocks |= compiled.required_threads.is_some();
        let merged = match self.kernels.get_mut(compiled.symbol) {
            Some(merged) => merged,
            None => self.kernel(Site { arch, source: "" }, &untyped_declaration(compiled)),
        };
        let warning = merged.fit_params(arch, compiled)?;
        merged.archs.insert(arch);
        let has_resources = merged.resources.iter().any(|known| known.arch == arch);
        if !has_resources && let Some(registers) = compiled.registers {
            let spill_bytes = report.findings.spills.get(compiled.symbol).copied().unwrap_or(0);
            merged.resources.push(Resources { arch, registers, spill_bytes, shared_bytes: compiled.shared_bytes });
        }
        self.warnings.extend(warning);
        Ok(())
    }
}
