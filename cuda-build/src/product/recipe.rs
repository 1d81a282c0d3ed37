//! A plan as it applies to one toolkit: the architectures to build, and each input made ready for its first stage.
//!
//! A recipe gives device code that is loaded as one. A bundle has one recipe, and a library may have one for each source.

use crate::base::error::Result;
use crate::plan::{Input, InputKind, Plan};
use crate::runner::Subject;
use crate::stage::front_end::Mode;
use crate::stage::link::{DeviceObject, read_objects};
use crate::stage::preprocess::{Unit, UnitId};
use crate::toolkit::Toolkit;
use cuda_image::{Arch, Targets};

pub struct Recipe<'a> {
    pub plan: &'a Plan,
    pub targets: Targets,
    /// In the order of the plan's.
    pub inputs: Vec<ReadyInput<'a>>,
    pub joining: Joining,
}

/// How the code of several files becomes one module.
#[derive(Clone, Copy, PartialEq)]
pub enum Joining {
    Linked,
    /// They share nothing, so each is compiled as a whole program.
    Merged,
}

pub struct ReadyInput<'a> {
    pub input: &'a Input,
    pub code: Code<'a>,
}

pub enum Code<'a> {
    Cuda(Box<Unit<'a>>),
    NvvmIr,
    Compiled(Vec<DeviceObject<'a>>),
}

impl<'a> From<Unit<'a>> for ReadyInput<'a> {
    fn from(unit: Unit<'a>) -> Self {
        Self { input: unit.input, code: Code::Cuda(Box::new(unit)) }
    }
}

impl<'a> Recipe<'a> {
    pub fn for_bundle(plan: &'a Plan, targets: Targets, joining: Joining, toolkit: &Toolkit) -> Result<Self> {
        let is_relocatable = mode_of(plan, &Vec::from_iter(&plan.inputs), joining) != Mode::WholeProgram;
        let mut inputs = Vec::new();
        for (index, input) in plan.inputs.iter().enumerate() {
            let code = match input.kind {
                InputKind::Cuda => Code::Cuda(Box::new(Unit::new(
                    UnitId(index),
                    input,
                    toolkit,
                    &targets.archs(),
                    is_relocatable,
                    None,
                )?)),
                InputKind::NvvmIr => Code::NvvmIr,
                _ => Code::Compiled(read_objects(input)?),
            };
            inputs.push(ReadyInput { input, code });
        }
        Ok(Self { plan, targets, inputs, joining })
    }

    /// The device code of some of a library's inputs: one alone, or all that are linked together.
    pub fn for_library(plan: &'a Plan, mut targets: Targets, inputs: Vec<ReadyInput<'a>>) -> Self {
        let has_input = |arch: &Arch| inputs.iter().any(|ready| ready.input.is_built_for(*arch));
        targets.cubins.retain(has_input);
        targets.ptx.retain(has_input);
        Self { plan, targets, inputs, joining: Joining::Linked }
    }

    pub fn inputs_for(&self, arch: Arch) -> impl Iterator<Item = &ReadyInput<'a>> {
        self.inputs.iter().filter(move |ready| ready.input.is_built_for(arch))
    }

    pub fn units(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.inputs.iter().filter_map(|ready| match &ready.code {
            Code::Cuda(unit) => Some(&**unit),
            Code::NvvmIr | Code::Compiled(_) => None,
        })
    }

    /// The objects of all the compiled inputs.
    pub fn objects(&self) -> impl Iterator<Item = &DeviceObject<'a>> {
        self.inputs.iter().flat_map(|ready| match &ready.code {
            Code::Compiled(objects) => objects.as_slice(),
            Code::Cuda(_) | Code::NvvmIr => &[],
        })
    }

    /// Whether its inputs are linked, and in which form.
    pub fn mode(&self) -> Mode {
        mode_of(self.plan, &Vec::from_iter(self.all_inputs()), self.joining)
    }

    pub fn all_inputs(&self) -> impl Iterator<Item = &'a Input> {
        self.inputs.iter().map(|ready| ready.input)
    }

    /// The input whose options hold for what is linked for `arch`.
    pub fn leading_input(&self, arch: Arch) -> &'a Input {
        let first = self.inputs[0].input;
        let is_its_variant = |input: &&Input| input.is_same_file(first) && input.is_built_for(arch);
        self.all_inputs().find(is_its_variant).unwrap_or(first)
    }

    /// Its first input, if any others are variants of the same file.
    pub fn lone_file(&self) -> Option<&'a Input> {
        let first = self.all_inputs().next()?;
        self.all_inputs().all(|input| input.is_same_file(first)).then_some(first)
    }

    /// What a step on all the inputs is said to work on.
    pub fn subject(&self, arch: Arch) -> Subject {
        Subject::new(self.label()).for_target(arch)
    }

    /// What messages call all the inputs.
    pub fn label(&self) -> &str {
        self.lone_file().map_or(&self.plan.name, |lone| &lone.label)
    }
}

/// Whether a bundle has several files, and nothing but what they share could call for a link.
pub fn may_be_merged(plan: &Plan) -> bool {
    let is_plain = |Input { kind, flags, .. }: &Input| {
        matches!(kind, InputKind::Cuda | InputKind::Ptx) && !flags.rdc && !flags.is_debug() && flags.linker.is_empty()
    };
    let is_linked = mode_of(plan, &Vec::from_iter(&plan.inputs), Joining::Linked) == Mode::Relocatable;
    is_linked && !plan.options.relocatable && plan.inputs.iter().all(is_plain)
}

/// Whether these inputs of a plan are linked, and in which form.
pub fn mode_of(plan: &Plan, inputs: &[&Input], joining: Joining) -> Mode {
    let can_stand_alone = |input: &&Input| {
        let is_source = matches!(input.kind, InputKind::Cuda | InputKind::Ptx | InputKind::NvvmIr);
        is_source && input.is_same_file(inputs[0]) && !input.flags.rdc
    };
    if plan.options.lto {
        Mode::Lto
    } else if joining == Joining::Merged || (!plan.options.relocatable && inputs.iter().all(can_stand_alone)) {
        Mode::WholeProgram
    } else {
        Mode::Relocatable
    }
}
