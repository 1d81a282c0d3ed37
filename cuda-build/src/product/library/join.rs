//! Joins a library's device code and its host code into the objects of its archive, and its manifest.

use super::kept;
use super::members::{BuiltMember, HostPart, compiler, unread};
use super::modules::{ArchCubin, ModuleCode};
use super::objects::{Fatbin, FatbinMember, HostMember, Needs, Objects, unfit_target};
use super::prebuilt::{LinkedAs, Prebuilt};
use super::recipe::{LibraryRecipe, Role};
use crate::base::env;
use crate::base::error::{Error, Result, bail};
use crate::base::spliced::Spliced;
use crate::plan::StandardLibrary;
use crate::product::api::{self, FileExports, Placement};
use crate::product::device::{Findings, Warning};
use crate::product::life_cycle::Built;
use crate::product::output::data_object::{self, Data, Holds};
use crate::runner::Subject;
use crate::runner::cache::Key;
use crate::stage::host::{self, DeviceLink, Guards, HostSource, LeftOutStub, QuietSource, Reads};
use crate::stage::interface::Interface;
use crate::stage::preprocess::Unit;
use crate::toolkit::Tools;
use cuda_image::__private::demangle;
use cuda_image::__private::manifest::{Library, LibraryState};
use cuda_image::Arch;
use object::Object;
use std::collections::{BTreeMap, BTreeSet};

/// The most letters of a source's name that its objects' names have.
const MAX_NAME_LEN: usize = 100;

pub struct Parts<'env> {
    /// In the order of the recipe's.
    pub modules: Vec<ModuleCode<'env>>,
    /// In the order of the recipe's members.
    pub members: Vec<HostPart<'env>>,
    pub constants: Vec<(Arch, Interface)>,
}

struct Joiner<'j, 'env> {
    tools: &'env Tools,
    recipe: &'env LibraryRecipe<'env>,
    parts: &'j Parts<'env>,
    built: Vec<&'j BuiltMember<'env>>,
}

pub fn join<'env>(tools: &'env Tools, recipe: &'env LibraryRecipe<'env>, parts: Parts<'env>) -> Result<Built<Objects>> {
    let built =
        parts.members.iter().filter_map(|part| if let HostPart::Built(built) = part { Some(built) } else { None });
    let joiner = Joiner { tools, recipe, parts: &parts, built: built.collect() };

    let cubins = parts.modules.iter().map(ModuleCode::cubins).collect::<Result<Vec<_>>>()?;
    joiner.check(&cubins)?;
    let mut undefined = BTreeSet::new();
    for built in &joiner.built {
        check_target(recipe, &built.member.unit.input.label, &built.object.object)?;
        undefined.extend(host::undefined_symbols(&built.object.object)?);
    }
    for prebuilt in &recipe.prebuilt {
        let mut of_input = BTreeSet::new();
        for object in &prebuilt.objects {
            check_target(recipe, &prebuilt.input.label, object.bytes)?;
            of_input.extend(host::undefined_symbols(object.bytes)?);
        }
        for object in &prebuilt.objects {
            host::defined_symbols(object.bytes)?.iter().for_each(|symbol| _ = of_input.remove(symbol));
        }
        undefined.extend(of_input);
    }
    let needs = Needs { undefined, device_runtime: cubins.iter().flatten().any(ArchCubin::has_device_runtime) };

    let mut code =
        Objects { host: Vec::new(), fatbins: Vec::new(), manifest: String::new(), needs, other_inputs: Vec::new() };
    joiner.add_sources(&mut code)?;
    code.host.extend(joiner.prebuilt_objects());
    joiner.add_link(&mut code)?;
    code.host.extend(joiner.guards(&code.needs)?);
    code.host.push(joiner.keeper(&kept::choose(&joiner.built)?)?);

    let mut library = joiner.empty_manifest()?;
    library.has_unseen_work =
        !recipe.prebuilt.is_empty() || code.needs.undefined.iter().any(|symbol| host::may_queue_unseen(symbol));
    for (arch, symbol, bytes) in cubins.iter().flatten().flat_map(ArchCubin::spills) {
        library.spills.entry(symbol.to_owned()).or_default().push((arch, bytes));
    }
    let notes = joiner.add_functions(&mut library)?;
    let mut warnings = joiner.host_warnings();
    warnings.extend(notes.into_iter().map(Warning::plain));
    code.manifest = library.to_json();
    let of_device = parts.modules.into_iter().flat_map(|module| module.archs).flat_map(|code| code.findings.warnings);
    Ok(Built { code, warnings: of_device.chain(warnings).collect() })
}

impl Joiner<'_, '_> {
    /// `cubins` has those of each module.
    fn check(&self, cubins: &[Vec<ArchCubin<'_>>]) -> Result<()> {
        for BuiltMember { member, source, .. } in &self.built {
            let variants: Vec<_> = self.shadowed_by(source).collect();
            variants.iter().try_for_each(|variant| check_same_host_code(source, variant))?;
            let Role::Cuda { module } = member.role else { continue };
            if !self.parts.modules[module].is_linked() {
                self.check_no_variable_of_another(source)?;
            }

            for source in variants.into_iter().chain([&**source]) {
                cubins[module].iter().try_for_each(|cubin| cubin.check_against(source, member.arch))?;
            }
        }
        let options = &self.recipe.plan.options;
        if options.register_budget.is_none() && !options.deny_spills {
            return Ok(());
        }
        api::check_budgets(self.recipe.plan, cubins.iter().flatten().flat_map(ArchCubin::usages))
    }

    /// Code that is not linked gets a copy of its own, full of zeros, of each variable that it declares `extern`.
    fn check_no_variable_of_another(&self, source: &HostSource<'_>) -> Result<()> {
        for variable in &source.registered.extern_variables {
            if let Some(owner) = self.built.iter().find(|other| other.source.registered.defines(variable)) {
                let (user, owner) = (&source.unit.input.label, &owner.source.unit.input.label);
                let message = format!("{user} would see zeros in `{}`, which {owner} defines", demangle(variable));
                return Err(Error::new(message).with_remedy(host::LINK_SHARED_VARIABLES));
            }
        }
        Ok(())
    }

    /// The host code of the other variants of a source's file.
    fn shadowed_by(&self, source: &HostSource<'_>) -> impl Iterator<Item = &HostSource<'_>> {
        self.parts.members.iter().filter_map(|part| match part {
            HostPart::Shadowed(other) if other.unit.input.is_same_file(source.unit.input) => Some(&**other),
            _ => None,
        })
    }

    /// Each source's host code, and its fatbin.
    fn add_sources(&self, code: &mut Objects) -> Result<()> {
        for BuiltMember { member, source, object, .. } in &self.built {
            code.other_inputs.extend((object.reads != Reads::NOTHING).then(|| object.reads.clone()));
            let stem = stem(member.unit);
            let module = if let Role::Cuda { module } = member.role { Some(&self.parts.modules[module]) } else { None };
            let object = match module.is_some_and(ModuleCode::is_linked) {
                true => host::with_weak_placeholders(&object.object)?,
                false => object.object.clone(),
            };
            code.host.push(HostMember { name: format!("{stem}.o"), object });
            let Some(module) = module else { continue };
            let holds = if module.is_linked() { Holds::RelocatableFatbin } else { Holds::Fatbin };
            let bytes = module.fatbin_of(member.unit.input)?;
            let member = FatbinMember { name: format!("{stem}.fatbin.o"), symbol: source.fatbin_symbol(), holds };
            code.fatbins.push(Fatbin { member, bytes });
        }
        Ok(())
    }

    fn prebuilt_objects(&self) -> impl Iterator<Item = HostMember> {
        let inputs = self.recipe.prebuilt.iter().filter(|prebuilt| prebuilt.linked_as == LinkedAs::Members);
        inputs.flat_map(|prebuilt| &prebuilt.objects).enumerate().map(|(index, object)| HostMember {
            name: format!("prebuilt-{index}-{}.o", plain_name(object.name.trim_end_matches(".o"))),
            object: object.bytes.to_vec(),
        })
    }

    /// The linked device code, and what registers it.
    fn add_link(&self, code: &mut Objects) -> Result<()> {
        let needs = &code.needs;
        let Some(module) = self.parts.modules.iter().find(|module| module.is_linked()) else { return Ok(()) };
        let unit = module.recipe.units().next();
        let bytes = module.linked_fatbin()?;
        let key = Key::lasting("linked fatbin").part(&self.recipe.keeper).part(&bytes);
        let mut quiet_sources = Vec::new();
        for BuiltMember { source, object, .. } in &self.built {
            if source.registered.kernels.is_empty() && source.registered.variables.is_empty() {
                quiet_sources.push(QuietSource {
                    undefined: host::undefined_symbols(&object.object)?,
                    fatbin_symbol: source.fatbin_symbol(),
                });
            }
        }
        let link = DeviceLink {
            quiet_sources,
            subject: Subject::new(&self.recipe.plan.name),
            unit,
            fatbin_symbol: format!("__cuda_build_linked_{}", &key.finish().to_hex()[..16]),
            undefined: needs.undefined.clone(),
            has_device_runtime: needs.device_runtime,
        };
        let object = host::compile_device_link(compiler(self.tools, self.recipe), &link)?;
        code.host.push(HostMember { name: "device-link.o".to_owned(), object });
        let member =
            FatbinMember { name: "device-link.fatbin.o".to_owned(), symbol: link.fatbin_symbol, holds: Holds::Fatbin };
        code.fatbins.push(Fatbin { member, bytes });
        Ok(())
    }

    fn guards(&self, needs: &Needs) -> Result<Option<HostMember>> {
        if self.tools.toolkit.host.msvc {
            return Ok(None);
        }
        let plan = self.recipe.plan;
        let functions = self.built.iter().flat_map(|built| &built.exports.functions);
        let guards = Guards {
            subject: Subject::new(&plan.name),
            conventions: functions.filter_map(|function| function.convention.clone()).collect(),
            undefined: needs.undefined.clone(),
            is_libcxx: StandardLibrary::is_libcxx(&plan.inputs, &self.recipe.host_options),
            stubs: self.parts.members.iter().flat_map(stubs_of).collect(),
        };
        Ok(Some(HostMember { name: "guards.o".to_owned(), object: guards.compile(compiler(self.tools, self.recipe))? }))
    }

    /// A linker takes from an archive only what is referred to. Every object refers to this one, which refers to `marks`.
    fn keeper(&self, marks: &[&str]) -> Result<HostMember> {
        let data = Data { symbol: self.recipe.keeper.clone(), holds: Holds::Other, content: Spliced::of_bytes(&[0]) };
        let object = data_object::write(&env::target(), vec![data], marks).and_then(|object| object.to_vec().ok());
        Ok(HostMember { name: "keeper.o".to_owned(), object: object.ok_or_else(unfit_target)? })
    }

    fn empty_manifest(&self) -> Result<Library> {
        let toolkit = &self.tools.toolkit;
        let read =
            self.parts.members.iter().filter(|part| matches!(part, HostPart::Built(_) | HostPart::LeftOut { .. }));
        let prebuilt = self.recipe.prebuilt.iter().filter(|prebuilt| prebuilt.linked_as == LinkedAs::Members);
        let mut unbound = BTreeMap::new();
        for Prebuilt { input, objects, .. } in prebuilt.clone() {
            for object in objects {
                let symbols =
                    host::defined_symbols(object.bytes)?.into_iter().filter(|symbol| !symbol.starts_with('_'));
                unbound.extend(symbols.map(|symbol| (symbol, format!("{} comes without its source", input.label))));
            }
        }
        Ok(Library {
            name: self.recipe.plan.name.clone(),
            state: if toolkit.host.msvc { LibraryState::Undescribed } else { LibraryState::Described },
            toolkit: Some(toolkit.version),
            has_unread_file: read.count() + prebuilt.count() < self.recipe.plan.file_count(),
            unbound,
            modules: self.parts.modules.iter().map(ModuleCode::describe).collect::<Result<_>>()?,
            ..Library::default()
        })
    }

    /// It gives the warnings about them.
    fn add_functions(&self, library: &mut Library) -> Result<Vec<String>> {
        let mut files = Vec::new();
        let mut warnings = Vec::new();
        for part in &self.parts.members {
            match part {
                HostPart::Built(BuiltMember { member, source, exports, .. }) => {
                    let module = if let Role::Cuda { module } = member.role { Some(module) } else { None };
                    let placement = Placement::Built { mark: &source.mark, module };
                    files.push(FileExports { input: member.unit.input, arch: member.arch, exports, placement });
                }
                HostPart::LeftOut { member, exports } => {
                    files.push(FileExports {
                        input: member.unit.input,
                        arch: member.arch,
                        exports,
                        placement: Placement::LeftOut,
                    });
                }
                HostPart::Shadowed(_) => {}
                HostPart::Unread(error) => warnings.push(unread(error)),
            }
        }
        warnings.extend(api::describe_library(library, &files, &self.parts.constants)?);
        Ok(warnings)
    }

    fn host_warnings(&self) -> Vec<Warning> {
        let mut findings = Findings::default();
        for BuiltMember { member, source, object, .. } in &self.built {
            findings.read_log(Some(member.unit.id), &source.log);
            findings.read_log(Some(member.unit.id), &object.log);
        }
        findings.warnings
    }
}

/// One host code launches the kernels of every variant, so it would be wrong for one that expects another.
fn check_same_host_code(built: &HostSource<'_>, shadowed: &HostSource<'_>) -> Result<()> {
    if built.words()? == shadowed.words()? {
        return Ok(());
    }
    let archs = |source: &HostSource<'_>| source.unit.input.arch_limit().unwrap_or_default().to_owned();
    bail!(
        "the host code of {} for `{}` differs from that for `{}`, but a library has one for all GPUs; give macros of \
         device code with `define_for`, or build each variant in a library of its own",
        built.unit.input.label,
        archs(shadowed),
        archs(built)
    )
}

/// The start of the names of a source's objects. Two sources may have the same name.
fn stem(unit: &Unit<'_>) -> String {
    format!("{}-{}", unit.id.0, plain_name(&unit.input.file))
}

fn plain_name(file: &str) -> String {
    let plain = file.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    plain[..plain.len().min(MAX_NAME_LEN)].to_owned()
}

/// A stub for each function of a source that is left out.
fn stubs_of(part: &HostPart<'_>) -> Vec<LeftOutStub> {
    let HostPart::LeftOut { member, exports } = part else { return Vec::new() };
    exports.functions.iter().map(|function| LeftOutStub::new(&function.name, member.unit.input)).collect()
}

/// Fails if an object of the file `label` is for another system or processor than the crate's target.
fn check_target(recipe: &LibraryRecipe<'_>, label: &str, object: &[u8]) -> Result<()> {
    let target = env::target();
    let found = object::File::parse(object).map(|file| (file.format(), file.architecture()));
    if let (Ok((format, processor)), Some(expected)) = (found, data_object::kind_of_object(&target))
        && (format, processor) != expected
    {
        bail!(
            "{} is for {target}, but {label} gives an object in the format {format:?} for {processor:?}; use a C++ compiler for \
             that target, which NVCC_CCBIN chooses",
            recipe.plan.title()
        );
    }
    Ok(())
}
