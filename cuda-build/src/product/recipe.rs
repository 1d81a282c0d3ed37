//! A plan as it applies to one toolkit: the architectures to build, and each input made ready for its first stage.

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
}

pub struct ReadyInput<'a> {
    pub input: &'a Input,
    pub code: Code<'a>,
}

pub enum Code<'a> {
    Cuda(Unit<'a>),
    NvvmIr,
    Compiled(Vec<DeviceObject<'a>>),
}

impl<'a> Recipe<'a> {
    pub fn for_bundle(plan: &'a Plan, targets: Targets, toolkit: &Toolkit) -> Result<Self> {
        Self::new(plan, targets, toolkit, None)
    }

    pub fn for_library(plan: &'a Plan, targets: Targets, toolkit: &Toolkit) -> Result<Self> {
        Self::new(plan, targets, toolkit, Some(&plan.name))
    }

    fn new(plan: &'a Plan, targets: Targets, toolkit: &Toolkit, library: Option<&str>) -> Result<Self> {
        let mut inputs = Vec::new();
        for (index, input) in plan.inputs.iter().enumerate() {
            let code = match input.kind {
                InputKind::Cuda => Code::Cuda(Unit::new(UnitId(index), input, toolkit, &targets.archs(), library)?),
                InputKind::NvvmIr => Code::NvvmIr,
                _ => Code::Compiled(read_objects(input)?),
            };
            inputs.push(ReadyInput { input, code });
        }
        Ok(Self { plan, targets, inputs })
    }

    pub fn units(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.inputs.iter().filter_map(|ready| match &ready.code {
            Code::Cuda(unit) => Some(unit),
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
        let options = &self.plan.options;
        if options.lto {
            return Mode::Lto;
        }
        let [lone] = self.plan.inputs.as_slice() else { return Mode::Relocatable };
        let is_source = matches!(lone.kind, InputKind::Cuda | InputKind::Ptx | InputKind::NvvmIr);
        if is_source && !options.relocatable && !lone.flags.rdc { Mode::WholeProgram } else { Mode::Relocatable }
    }

    /// What a step on all the inputs is said to work on.
    pub fn subject(&self, arch: Arch) -> Subject {
        let label = match self.plan.inputs.as_slice() {
            [lone] => &lone.label,
            _ => &self.plan.name,
        };
        Subject::new(label).for_target(arch)
    }

    /// The priority of a job on all the inputs.
    pub fn weight(&self) -> u64 {
        self.plan.inputs.iter().map(Input::weight).sum()
    }
}
