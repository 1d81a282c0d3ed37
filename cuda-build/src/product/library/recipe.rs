//! A library's plan as it applies to one toolkit: which sources have device code, and which of those are linked together.

use super::linking::Libraries;
use super::prebuilt::{LinkedAs, Prebuilt};
use crate::base::env;
use crate::base::error::{Cause, Error, Result};
use crate::plan::{HostOptions, Input, InputKind, Plan};
use crate::product::nearer::{NearerSearch, usual_targets};
use crate::product::prepared;
use crate::product::recipe::{ReadyInput, Recipe};
use crate::runner::cache::Key;
use crate::stage::front_end::Mode;
use crate::stage::preprocess::{LibraryMember, Unit, UnitId};
use crate::toolkit::archs::Request;
use crate::toolkit::{Toolkit, Tools, for_host_compiler, without_refused_flags};
use cuda_image::{Arch, Suffix, Targets};
use std::cmp::Reverse;
use std::collections::BTreeSet;

pub struct LibraryRecipe<'a> {
    pub plan: &'a Plan,
    pub libraries: &'a Libraries,
    pub request: Request,
    pub targets: Targets,
    pub host_options: HostOptions,
    /// The device code, in the pieces that the CUDA runtime loads: one for each source, and one for all that are linked.
    pub modules: Vec<Recipe<'a>>,
    pub host_only: Vec<Unit<'a>>,
    pub prebuilt: Vec<Prebuilt<'a>>,
    pub left_out: Vec<LeftOut<'a>>,
    /// The symbol that every object refers to.
    pub keeper: String,
}

/// A source that is limited to architectures that are not being built. Its functions stay in the API.
pub struct LeftOut<'a> {
    pub input: &'a Input,
    /// The source for the first architecture that it is for, unless the toolkit knows none of them.
    pub stand_in: Option<StandIn<'a>>,
}

pub struct StandIn<'a> {
    pub unit: Unit<'a>,
    pub arch: Arch,
}

/// A source whose host code is compiled.
#[derive(Clone, Copy)]
pub struct Member<'r, 'a> {
    pub unit: &'r Unit<'a>,
    /// The last architecture that it is built for.
    pub arch: Arch,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Its device code is in the module with this index.
    Cuda {
        module: usize,
    },
    HostOnly,
    /// Another variant of its file, which is for a newer architecture, gives the host code of both.
    Shadowed,
    /// It is compiled only to read its functions.
    LeftOut,
}

/// What becomes of one file.
enum Placement {
    /// It is limited to architectures that are not being built.
    LeftOut,
    /// It is an object or an archive.
    Prebuilt,
    HostOnly,
    /// Its device code is linked with that of other files.
    Linked,
    OwnModule,
}

/// One input of the plan, with its place there.
#[derive(Clone, Copy)]
struct Variant<'a> {
    id: UnitId,
    input: &'a Input,
}

impl Variant<'_> {
    fn is_built_for_any(&self, archs: &BTreeSet<Arch>) -> bool {
        archs.iter().any(|&arch| self.input.is_built_for(arch))
    }
}

/// `variants` are those of one file.
fn placement(plan: &Plan, variants: &[Variant<'_>], archs: &BTreeSet<Arch>) -> Placement {
    let input = variants[0].input;
    match input.kind {
        _ if !variants.iter().any(|variant| variant.is_built_for_any(archs)) => Placement::LeftOut,
        kind if kind.has_host_objects() => Placement::Prebuilt,
        InputKind::Cuda if is_linked(plan, input) => Placement::Linked,
        InputKind::Cuda => Placement::OwnModule,
        _ => Placement::HostOnly,
    }
}

impl<'a> LibraryRecipe<'a> {
    /// The recipe for the targets of the list alone.
    pub fn new(plan: &'a Plan, libraries: &'a Libraries, tools: &Tools) -> Result<Self> {
        let request = prepared::request(&plan.archs, &tools.toolkit)?;
        let targets = usual_targets(plan, &request, &tools.toolkit)?;
        let key = Key::lasting("keeper").part(env::package()).part(env::package_version()).part(&plan.name);
        let unplaced = Self {
            plan,
            libraries,
            request,
            targets: Targets::default(),
            host_options: without_refused_flags(tools, prepared::host_options(plan)?)?,
            modules: Vec::new(),
            host_only: Vec::new(),
            prebuilt: Vec::new(),
            left_out: Vec::new(),
            keeper: format!("__cuda_build_library_{}", &key.finish().to_hex()[..16]),
        };
        unplaced.with_targets(targets, &tools.toolkit)
    }

    pub fn nearer_search(&'a self) -> NearerSearch<'a> {
        NearerSearch { plan: self.plan, request: &self.request, usual: &self.targets, recipes: &self.modules }
    }

    /// Gives each file its place for these targets.
    pub fn with_targets(&self, targets: Targets, toolkit: &Toolkit) -> Result<Self> {
        let (plan, archs) = (self.plan, targets.archs());
        let mut modules = Vec::new();
        let mut linked = Vec::new();
        let mut host_only = Vec::new();
        let mut prebuilt = Vec::new();
        let mut left_out = Vec::new();
        let inputs = plan.inputs.iter().enumerate();
        let all_variants = Vec::from_iter(inputs.map(|(index, input)| Variant { id: UnitId(index), input }));
        for variants in all_variants.chunk_by(|one, other| one.input.is_same_file(other.input)) {
            let units = || self.units(variants, &archs, toolkit);
            match placement(plan, variants, &archs) {
                Placement::LeftOut => left_out.push(self.leave_out(variants[0], toolkit)?),
                Placement::Prebuilt => prebuilt.push(Prebuilt::new(variants[0].input, LinkedAs::Members)?),
                Placement::HostOnly => host_only.extend(units()?),
                Placement::Linked => linked.extend(units()?.into_iter().map(ReadyInput::from)),
                Placement::OwnModule => {
                    let inputs = units()?.into_iter().map(ReadyInput::from).collect();
                    modules.push(Recipe::for_library(plan, targets.clone(), inputs));
                }
            }
        }
        for archive in &self.libraries.archives {
            prebuilt.push(Prebuilt::new(archive, LinkedAs::Dependency)?);
        }
        for one in &prebuilt {
            linked.extend(one.relocatable_code()?);
        }
        if !linked.is_empty() {
            modules.push(Recipe::for_library(plan, targets.clone(), linked));
        }
        let (request, host_options, keeper) = (self.request.clone(), self.host_options.clone(), self.keeper.clone());
        Ok(Self { request, targets, host_options, modules, host_only, prebuilt, left_out, keeper, ..*self })
    }

    /// A unit for each of the variants that is built for one of `archs`.
    fn units(&self, variants: &[Variant<'a>], archs: &BTreeSet<Arch>, toolkit: &Toolkit) -> Result<Vec<Unit<'a>>> {
        let built = variants.iter().filter(|variant| variant.is_built_for_any(archs));
        built.map(|&variant| self.unit(variant, archs, toolkit)).collect()
    }

    fn unit(&self, Variant { id, input }: Variant<'a>, archs: &BTreeSet<Arch>, toolkit: &Toolkit) -> Result<Unit<'a>> {
        let member = member(self.plan, input, &self.host_options, toolkit);
        Unit::new(id, input, toolkit, archs, is_linked(self.plan, input), Some(member))
    }

    fn leave_out(&self, variant: Variant<'a>, toolkit: &Toolkit) -> Result<LeftOut<'a>> {
        let input = variant.input;
        let stand_in = match first_arch_of(input, toolkit).filter(|_| !input.kind.has_host_objects()) {
            Some(arch) => Some(StandIn { unit: self.unit(variant, &BTreeSet::from([arch]), toolkit)?, arch }),
            None => None,
        };
        Ok(LeftOut { input, stand_in })
    }

    /// The built sources in the plan's order, and then those that are left out.
    pub fn members<'r>(&'r self) -> Vec<Member<'r, 'a>> {
        let archs = self.targets.archs();
        let built = |unit: &'r Unit<'a>, role| {
            let arch = archs.iter().copied().rfind(|&arch| unit.input.is_built_for(arch))?;
            Some(Member { unit, arch, role })
        };
        let mut members = Vec::new();
        for (module, recipe) in self.modules.iter().enumerate() {
            members.extend(recipe.units().filter_map(|unit| built(unit, Role::Cuda { module })));
        }
        members.extend(self.host_only.iter().filter_map(|unit| built(unit, Role::HostOnly)));
        members.sort_by_key(|member| member.unit.id.0);
        for variants in members.chunk_by_mut(|one, other| one.unit.input.is_same_file(other.unit.input)) {
            variants.sort_by_key(|member| Reverse(member.arch));
            variants[1..].iter_mut().for_each(|member| member.role = Role::Shadowed);
        }
        let stand_ins = self.left_out.iter().filter_map(|left_out| left_out.stand_in.as_ref());
        members.extend(stand_ins.map(|StandIn { unit, arch }| Member { unit, arch: *arch, role: Role::LeftOut }));
        members
    }

    /// How a member's device code is compiled.
    pub fn mode_of(&self, member: Member<'_, '_>) -> Mode {
        match member.role {
            Role::Cuda { module } => self.modules[module].mode(),
            _ if is_linked(self.plan, member.unit.input) => Mode::Relocatable,
            _ => Mode::WholeProgram,
        }
    }

    /// Launchers are often written for some GPUs only, so the refusal of one architecture of several says what to do then.
    pub fn with_remedy(&self, error: Error) -> Error {
        let message = error.to_string();
        let summary = message.lines().next().unwrap_or_default();
        let archs = self.targets.archs();
        let is_for_one = archs.iter().any(|arch| summary.ends_with(&format!(" for {arch}")));
        if error.cause() != Cause::Rejected || archs.len() == 1 || !is_for_one {
            return error;
        }
        error.with_remedy("correct it or, if it is for other GPUs, limit it to those with `Source::archs`")
    }
}

fn is_linked(plan: &Plan, input: &Input) -> bool {
    plan.options.lto || input.flags.rdc
}

fn member<'p>(plan: &'p Plan, input: &Input, options: &HostOptions, toolkit: &Toolkit) -> LibraryMember<'p> {
    // Both kinds of argument define macros, such as `__OPTIMIZE__` and `__PIC__`.
    let optimisation = options.opt_level.iter().map(|level| toolkit.host.optimise(level));
    LibraryMember {
        library: &plan.name,
        profile_args: optimisation.chain([toolkit.host.object_flag(options.has_static_crt).to_owned()]).collect(),
        environment_args: options.flags_for(input.kind).into_iter().map(for_host_compiler).collect(),
    }
}

/// The first architecture that both the input and the toolkit are for.
fn first_arch_of(input: &Input, toolkit: &Toolkit) -> Option<Arch> {
    let suffixes = [Suffix::None, Suffix::Family, Suffix::Specific];
    let archs = toolkit.archs.iter().flat_map(|arch| suffixes.map(|suffix| Arch::new(arch.number(), suffix)));
    // Not every architecture has each suffix, and only the parser knows which do.
    let mut known = archs.filter(|&arch| toolkit.supports(arch) && arch.to_string().parse::<Arch>().is_ok());
    known.find(|&arch| input.is_built_for(arch))
}
