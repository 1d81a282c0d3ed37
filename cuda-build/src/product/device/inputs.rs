//! Brings one input of any kind to the form in which it can be linked, for one architecture.

use super::findings::Findings;
use super::stages::{Stages, Task};
use crate::base::error::{Cause, Result};
use crate::plan::{Input, ProductKind};
use crate::product::pipeline::Reuse;
use crate::product::recipe::{Code, ReadyInput};
use crate::runner::{Job, Subject, all, both};
use crate::stage::assemble::{PtxModule, retarget};
use crate::stage::front_end::Mode;
use crate::stage::link::{DeviceObject, LinkInput, nvvm};
use crate::stage::preprocess::{Unit, UnitId};
use cuda_image::{Arch, EntryKind};
use std::sync::Arc;

/// The code of one source, or of one object of a compiled input.
pub struct CompiledObject {
    pub link_input: LinkInput,
    pub unit: Option<UnitId>,
    /// The same code as PTX, if the recipe ships PTX for this architecture and the object has some.
    pub ptx: Option<ShippedPtx>,
    /// Whether it is a library's input whose host object has its PTX, so that none need be shipped.
    pub brings_own_ptx: bool,
    /// The arguments that it was generated with.
    pub code_args: Vec<String>,
    pub findings: Findings,
}

pub struct ShippedPtx {
    pub module: Arc<PtxModule>,
    /// Packing takes a while, so it starts as soon as the PTX is there.
    pub packed: Job<Vec<u8>>,
}

/// Compiles one input, or several together, for one architecture.
pub struct InputCompiler<'s, 'a, 'env> {
    stages: &'s Stages<'a, 'env>,
    arch: Arch,
    priority: u64,
    code_args: Vec<String>,
}

/// The input's objects. A source gives one, and a library one for each member.
pub async fn compile_input<'env>(
    stages: &Stages<'_, 'env>,
    ready: &'env ReadyInput<'env>,
    arch: Arch,
) -> Result<Vec<CompiledObject>> {
    let compiler = InputCompiler::new(stages, ready.input, arch)?;
    match &ready.code {
        Code::Cuda(unit) => Ok(vec![compiler.cuda(unit).await?]),
        Code::NvvmIr => Ok(vec![compiler.nvvm_ir(ready.input).await?]),
        Code::Compiled(objects) => all(objects.iter().map(|object| compiler.compiled(object))).await,
    }
}

impl<'s, 'a, 'env> InputCompiler<'s, 'a, 'env> {
    /// The compiler for code that several inputs have given together.
    pub fn with_args(stages: &'s Stages<'a, 'env>, arch: Arch, code_args: Vec<String>) -> Self {
        Self { stages, arch, priority: stages.priority(), code_args }
    }

    /// The compiler with the options of `input`.
    pub fn new(stages: &'s Stages<'a, 'env>, input: &Input, arch: Arch) -> Result<Self> {
        Ok(Self { stages, arch, priority: stages.pipeline.priority([input]), code_args: stages.code_args(input)? })
    }

    async fn cuda(&self, unit: &Unit<'_>) -> Result<CompiledObject> {
        let front_ends = &self.stages.front_ends;
        let text = front_ends
            .text_for_code(unit.id, self.arch)
            .expect("a unit has a text for each architecture that is built");
        let label = &unit.input.label;
        let translation = front_ends.translation(text, Reuse::Kernels).await?;
        let is_lto = self.stages.recipe.mode() == Mode::Lto;
        let ptx = || retarget(&translation.code, text.view.arch, self.arch);

        let object = async {
            if is_lto {
                return Ok(self.ready_made(label, translation.code.clone(), EntryKind::LtoIr, None));
            }
            match self.assemble(label, ptx()).await {
                Err(error) if self.stages.recipe.plan.incremental && error.cause() == Cause::Rejected => {
                    let whole = front_ends.translation(text, Reuse::Nothing).await?;
                    self.assemble(label, retarget(&whole.code, text.view.arch, self.arch)).await
                }
                assembled => assembled,
            }
        };
        let interface = async {
            match self.stages.recipe.plan.product {
                ProductKind::Bundle => front_ends.interface(text).await.map(Some),
                // Rust reaches a library's kernels only through its host functions.
                ProductKind::Library => Ok(None),
            }
        };
        let (mut object, interface) = both(object, interface).await?;
        object.unit = Some(unit.id);
        object.findings.read_log(Some(unit.id), &translation.log);
        object.findings.interfaces.extend(interface);
        Ok(object)
    }

    async fn nvvm_ir(&self, input: &'env Input) -> Result<CompiledObject> {
        let pipeline = self.stages.pipeline;
        let tools = pipeline.tools();
        let arch = self.arch;
        let compiled = pipeline.spawn(self.priority, move || nvvm::compile(tools, input, arch)).await?;
        let mut object = self.assemble(&input.label, compiled.ptx.into_bytes()).await?;
        object.findings.uses_libdevice = compiled.needs_libdevice;
        Ok(object)
    }

    async fn compiled(&self, object: &'env DeviceObject<'env>) -> Result<CompiledObject> {
        let pipeline = self.stages.pipeline;
        let toolkit = pipeline.tools().toolkit.version;
        let kinds: &[EntryKind] = match self.stages.recipe.mode() {
            Mode::Lto => &[EntryKind::Sass, EntryKind::Ptx, EntryKind::LtoIr],
            Mode::WholeProgram | Mode::Relocatable => &[EntryKind::Sass, EntryKind::Ptx],
        };
        let best = object.best(kinds, self.arch, toolkit).ok_or_else(|| object.no_code_for(self.arch, toolkit))?;
        let bytes = pipeline.spawn(self.priority, || best.bytes()).await?;
        if self.stages.recipe.plan.product == ProductKind::Library {
            let compiled = match best.image.kind {
                EntryKind::Ptx => self.assemble(&object.label, bytes).await?,
                kind => self.ready_made(&object.label, bytes, kind, None),
            };
            let brings_own_ptx = object.best(&[EntryKind::Ptx], self.arch, toolkit).is_some();
            return Ok(CompiledObject { ptx: None, brings_own_ptx, ..compiled });
        }
        if best.image.kind == EntryKind::Ptx {
            return self.assemble(&object.label, bytes).await;
        }

        let mut shipped = None;
        if self.ships_ptx()
            && let Some(stored) = object.best(&[EntryKind::Ptx], self.arch, toolkit)
        {
            let ptx = pipeline.spawn(self.priority, || stored.bytes()).await?;
            // Only as a check of what is shipped.
            shipped = self.assemble(&object.label, ptx).await?.ptx;
        }
        Ok(self.ready_made(&object.label, bytes, best.image.kind, shipped))
    }

    /// The object that this PTX assembles to.
    pub async fn assemble(&self, label: &str, ptx: Vec<u8>) -> Result<CompiledObject> {
        let module = self.module(ptx);
        self.assemble_and_ship(label, module.clone(), &module).await
    }

    /// The same for a whole program that is to be linked with others, which changes only how it reaches its variables.
    pub async fn assemble_extensible(&self, label: &str, text: Vec<u8>) -> Result<CompiledObject> {
        let to_ship =
            Arc::new(PtxModule { text, arch: self.arch, relocatable: true, code_args: self.code_args.clone() });
        let mut extensible = PtxModule { relocatable: false, ..PtxModule::clone(&to_ship) };
        extensible.code_args.push("--extensible-whole-program".to_owned());
        self.assemble_and_ship(label, Arc::new(extensible), &to_ship).await
    }

    async fn assemble_and_ship(
        &self,
        label: &str,
        module: Arc<PtxModule>,
        to_ship: &Arc<PtxModule>,
    ) -> Result<CompiledObject> {
        let assembling = self.stages.assemble(self.task(label), module);
        let shipped = self.ship(label, to_ship);
        let assembled = assembling.await?;
        let mut object = self.ready_made(label, assembled.cubin, EntryKind::Sass, shipped);
        object.findings.read_log(None, &assembled.log);
        Ok(object)
    }

    /// The object of a cubin or of LTO-IR, which needs no further stage.
    fn ready_made(&self, label: &str, bytes: Vec<u8>, kind: EntryKind, ptx: Option<ShippedPtx>) -> CompiledObject {
        let link_input = LinkInput { label: label.to_owned(), bytes, is_lto: kind == EntryKind::LtoIr };
        CompiledObject {
            link_input,
            unit: None,
            ptx,
            brings_own_ptx: false,
            code_args: self.code_args.clone(),
            findings: Findings::default(),
        }
    }

    fn module(&self, text: Vec<u8>) -> Arc<PtxModule> {
        let relocatable = self.stages.recipe.mode() != Mode::WholeProgram;
        Arc::new(PtxModule { text, arch: self.arch, relocatable, code_args: self.code_args.clone() })
    }

    fn ships_ptx(&self) -> bool {
        self.stages.recipe.targets.ptx.contains(&self.arch)
    }

    fn ship(&self, label: &str, module: &Arc<PtxModule>) -> Option<ShippedPtx> {
        self.ships_ptx().then(|| ShippedPtx {
            module: module.clone(),
            packed: self.stages.pack_ptx(self.task(label), module.clone()),
        })
    }

    fn task(&self, label: &str) -> Task {
        Task { subject: Subject::new(label).for_target(self.arch), priority: self.priority }
    }
}
