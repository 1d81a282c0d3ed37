//! A bundle's API: the union of what its architectures declare, checked against the compiled code.

mod budgets;
mod conflict;
mod names;
mod types;

pub use budgets::check_budgets;

use crate::base::error::Result;
use crate::product::device::ArchCode;
use crate::stage::interface::{self, Interface, is_users_variable};
use conflict::{Place, differs};
use cuda_image::__private::manifest::{Kernel, Manifest, Resources, Variable};
use cuda_image::__private::{KernelFacts, demangle, kernel_info, list, untyped_kernel};
use cuda_image::{Arch, CompiledKernel, Cubin, EntryKind, Param, Ptx, Scalar, Type};
use std::collections::{BTreeMap, BTreeSet};
use types::BundleTypes;

struct Merged<'a> {
    first: Place<'a>,
    declared: interface::Kernel,
    archs: BTreeSet<Arch>,
    unbuilt: BTreeSet<Arch>,
    resources: Vec<Resources>,
}

#[derive(Default)]
struct Union<'a> {
    kernels: BTreeMap<String, Merged<'a>>,
    variables: BTreeMap<String, (Place<'a>, Variable)>,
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
    let types = BundleTypes::merge(reports)?;
    let mut union = Union { manifest: Manifest { relocatable, ..Manifest::default() }, ..Union::default() };
    for report in reports {
        report.findings.interfaces.iter().try_for_each(|interface| union.declare(report, interface, &types))?;
    }
    for report in reports {
        report.images.iter().try_for_each(|image| union.check(report, image.kind, &image.bytes))?;
    }
    let Union { kernels, variables, mut manifest, mut warnings } = union;

    let (dropped, mut kernels): (Vec<_>, Vec<_>) =
        kernels.into_values().partition(|merged| merged.archs.is_empty() && merged.unbuilt.is_empty());
    let no_handle =
        |merged: &Merged<'_>| format!("`{}` gets no handle: the compiler left it out", merged.declared.signature);
    warnings.extend(dropped.iter().map(no_handle));
    kernels.sort_by(|a, b| a.declared.signature.cmp(&b.declared.signature));
    let aliased: Vec<_> = kernels.iter().map(|merged| merged.declared.alias.is_some()).collect();
    for Merged { declared, archs, unbuilt, resources, .. } in kernels {
        let info = kernel_info(KernelFacts {
            name: demangle(&declared.symbol).name,
            signature: declared.signature,
            symbol: declared.symbol,
            params: declared.params,
            archs: archs.into_iter().collect(),
            unbuilt_archs: unbuilt.into_iter().collect(),
        });
        manifest.kernels.push(Kernel { path: Vec::from_iter(declared.alias), info, resources });
    }
    manifest.variables = variables.into_values().map(|(_, variable)| variable).filter(|v| v.ty != Type::Void).collect();
    manifest.types = types.definitions;
    names::assign(&mut manifest, &aliased);
    Ok(Description { manifest, warnings })
}

impl<'a> Union<'a> {
    fn declare(&mut self, report: &ArchCode, interface: &'a Interface, types: &BundleTypes<'_>) -> Result<()> {
        let place = Place { arch: report.arch, source: &interface.source };
        self.warnings.extend(interface.warnings.iter().cloned());
        for variable in &interface.variables {
            let variable = Variable { ty: types.rename(place.source, &variable.ty), ..variable.clone() };
            let (first, known) =
                self.variables.entry(variable.symbol.clone()).or_insert_with(|| (place, variable.clone()));
            if known.ty.fixed_width() != variable.ty.fixed_width() {
                let what = format!("the variable `{}`", known.name);
                return Err(differs(&what, (*first, &known.ty.to_string()), (place, &variable.ty.to_string())));
            }
        }
        for kernel in &interface.kernels {
            let rename = |param: &Param| Param::new(param.name().to_owned(), types.rename(place.source, param.ty()));
            let kernel = &interface::Kernel { params: kernel.params.iter().map(rename).collect(), ..kernel.clone() };
            let merged = self.kernel(place, kernel);
            let types =
                |kernel: &interface::Kernel| Vec::from_iter(kernel.params.iter().map(|param| param.ty().fixed_width()));
            if types(&merged.declared) != types(kernel) {
                let what = format!("the kernel `{}`", demangle(&kernel.symbol).name);
                let show =
                    |kernel: &interface::Kernel| format!("{}, which takes ({})", kernel.signature, list(types(kernel)));
                return Err(differs(&what, (merged.first, &show(&merged.declared)), (place, &show(kernel))));
            }
            merged.unbuilt.extend(report.images.is_empty().then_some(report.arch));
        }
        Ok(())
    }

    fn kernel(&mut self, first: Place<'a>, declared: &interface::Kernel) -> &mut Merged<'a> {
        self.kernels.entry(declared.symbol.clone()).or_insert_with(|| Merged {
            first,
            declared: declared.clone(),
            archs: BTreeSet::new(),
            unbuilt: BTreeSet::new(),
            resources: Vec::new(),
        })
    }

    fn check(&mut self, report: &ArchCode, kind: EntryKind, bytes: &[u8]) -> Result<()> {
        if kind == EntryKind::Ptx {
            return Ptx::parse(bytes)?.kernels().iter().try_for_each(|kernel| self.check_kernel(report, kernel));
        }
        let cubin = Cubin::parse(bytes)?;
        let toolkits = self.manifest.toolkit.into_iter().chain(cubin.toolkit());
        self.manifest.toolkit = if self.manifest.relocatable { toolkits.max() } else { toolkits.min() };
        // The device runtime brings kernels and variables of its own.
        let is_users = |symbol: &str| !(symbol.starts_with("__nv_static_") && symbol.contains("cuda_device_runtime"));
        for variable in
            cubin.variables().iter().filter(|found| is_users(found.symbol) && is_users_variable(found.symbol))
        {
            let (name, symbol) = (demangle(variable.symbol).name, variable.symbol.to_owned());
            let unknown = Variable { path: Vec::new(), name, symbol, ty: Type::Void, constant: false };
            let compiled = Place { arch: report.arch, source: "" };
            let (place, known) = self.variables.entry(variable.symbol.to_owned()).or_insert((compiled, unknown));
            if known.ty.size() != variable.size {
                known.ty = Type::Array(Box::new(Type::Scalar(Scalar::U8)), variable.size);
                if !place.source.is_empty() {
                    let name = &known.name;
                    self.warnings.push(format!("the variable `{name}` is bytes, because its type is not understood"));
                }
            }
        }
        cubin
            .kernels()
            .iter()
            .filter(|kernel| is_users(kernel.symbol))
            .try_for_each(|kernel| self.check_kernel(report, kernel))
    }

    fn check_kernel(&mut self, report: &ArchCode, compiled: &CompiledKernel<'_>) -> Result<()> {
        let arch = report.arch;
        self.manifest.fixed_blocks |= compiled.required_threads.is_some();
        let untyped = || {
            let info = untyped_kernel(compiled, Vec::new());
            let (symbol, signature) = (info.symbol().to_owned(), info.signature().to_owned());
            interface::Kernel { symbol, signature, params: info.params().to_vec(), alias: None }
        };
        let merged = match self.kernels.get_mut(compiled.symbol) {
            Some(merged) => merged,
            None => self.kernel(Place { arch, source: "" }, &untyped()),
        };
        let sizes = compiled.params.iter().map(|slot| u64::from(slot.size));
        let mut warning = None;
        if !merged.declared.params.iter().map(|param| param.ty().size()).eq(sizes.clone()) {
            let (declared, fallback) = (&mut merged.declared, untyped());
            if let Some(&earlier) = merged.archs.first() {
                let what = format!("the kernel `{}`", demangle(compiled.symbol).name);
                let earlier = Place { arch: earlier, ..merged.first };
                let now = Place { arch, source: "another input" };
                return Err(differs(&what, (earlier, &declared.signature), (now, &fallback.signature)));
            }
            let keep_or_untype = |(param, size): (&Param, u64)| match param.ty().size() == size {
                true => param.clone(),
                false => Param::new(param.name().to_owned(), Type::Untyped(size)),
            };
            let same_count = declared.params.len() == compiled.params.len();
            declared.params = if same_count {
                declared.params.iter().zip(sizes).map(keep_or_untype).collect()
            } else {
                fallback.params
            };
            let unknown = declared.params.iter().filter(|param| matches!(param.ty(), Type::Untyped(_)));
            warning = Some(format!(
                "`{}` takes {} as untyped bytes, because the type is not understood",
                declared.signature,
                list(unknown.map(|param| format!("`{}`", param.name())))
            ));
        }
        merged.archs.insert(arch);
        if let Some(registers) = compiled.registers.filter(|_| merged.resources.iter().all(|known| known.arch != arch))
        {
            let spill_bytes = report.findings.spills.get(compiled.symbol).copied().unwrap_or(0);
            merged.resources.push(Resources { arch, registers, spill_bytes, shared_bytes: compiled.shared_bytes });
        }
        self.warnings.extend(warning);
        Ok(())
    }
}
