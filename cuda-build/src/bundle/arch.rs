//! One architecture of one bundle: compile each input, link, and pack.

use super::Warning;
use crate::InputKind;
use crate::api::ArchReport;
use crate::cache::Digest;
use crate::compile::{FrontEnd, Mode, Packer, Translation, assemble, code_args, retarget, shares_front_end};
use crate::error::{Result, bail};
use crate::interface::Interface;
use crate::link::{Link, Object, Piece, nvvm};
use crate::plan::{Input, Plan};
use crate::preprocess::{Text, Unit};
use crate::session::{Log, Memo, Session, Subject};
use cuda_image::{Arch, EntryKind, Ptx, Targets};
use std::sync::Arc;

/// What all the architectures of a bundle share.
pub struct Context<'a> {
    pub session: &'a Session,
    pub plan: &'a Plan,
    pub targets: &'a Targets,
    pub units: &'a [Unit<'a>],
    /// The built architectures first, in rising order.
    pub texts: &'a [Text<'a>],
    /// For each input. Those that must be compiled have none.
    pub objects: &'a [Vec<Object<'a>>],
    pub packer: Packer<'a>,
    pub interfaces: Memo<Digest, Result<Arc<Interface>>>,
}

/// What one architecture, or one input of it, contributes.
pub struct ArchBuild {
    pub report: ArchReport,
    /// Fatbins of one entry each.
    pub packed: Vec<Vec<u8>>,
    pub warnings: Vec<Warning>,
    pub libdevice: bool,
    parts: Vec<Part>,
}

/// One object's code.
struct Part {
    piece: Piece,
    ptx: Option<Vec<u8>>,
    args: Vec<String>,
}

impl ArchBuild {
    pub fn new(arch: Arch) -> Self {
        Self {
            report: ArchReport::new(arch),
            packed: Vec::new(),
            warnings: Vec::new(),
            libdevice: false,
            parts: Vec::new(),
        }
    }

    /// A cubin or LTO-IR, with the PTX that could be shipped for it.
    fn of_part(
        arch: Arch,
        label: &str,
        (kind, bytes): (EntryKind, Vec<u8>),
        ptx: Option<Vec<u8>>,
        args: &[String],
    ) -> Self {
        let piece = Piece { label: label.to_owned(), bytes, is_lto: kind == EntryKind::LtoIr };
        Self { parts: vec![Part { piece, ptx, args: args.to_vec() }], ..Self::new(arch) }
    }

    /// Takes the warnings and spills from a tool's log.
    fn note(&mut self, unit: Option<usize>, log: &str) {
        self.warnings.extend(Warning::in_log(unit, log));
        self.report.spills.extend(Log::spills(log));
    }

    fn absorb(mut self, other: Self) -> Self {
        self.report.interfaces.extend(other.report.interfaces);
        self.report.spills.extend(other.report.spills);
        self.warnings.extend(other.warnings);
        self.parts.extend(other.parts);
        self.libdevice |= other.libdevice;
        self
    }

    pub fn with_warning(arch: Arch, text: String) -> Self {
        Self { warnings: vec![Warning::plain(text)], ..Self::new(arch) }
    }
}

impl<'a> Context<'a> {
    pub fn subject(&self, arch: Arch) -> Subject<'a> {
        let label = if let [input] = &self.plan.inputs[..] { &input.label } else { &self.plan.name };
        let weight = self.plan.inputs.iter().map(|input| input.bytes.len() as u64).sum();
        Subject { label, arch: Some(arch), weight, siblings: self.targets.archs().len(), names: &[] }
    }

    fn mode(&self) -> Mode {
        let Plan { inputs, options, .. } = self.plan;
        match &inputs[..] {
            _ if options.lto => Mode::Lto,
            [lone] if !options.relocatable && !lone.flags.rdc => match lone.kind {
                InputKind::Cuda | InputKind::Ptx | InputKind::NvvmIr => Mode::WholeProgram,
                _ => Mode::Relocatable,
            },
            _ => Mode::Relocatable,
        }
    }

    fn interface(
        &self,
        front_end: &FrontEnd<'_>,
        translate: impl FnOnce() -> Result<Translation>,
    ) -> Result<Arc<Interface>> {
        self.interfaces.get(front_end.identity(), || Interface::read(front_end, &translate()?).map(Arc::new))
    }

    /// The text that is compiled in place of `text`: the first with the same result.
    fn representative(&self, text: &'a Text<'a>) -> &'a Text<'a> {
        let same = |other: &&Text<'_>| std::ptr::eq(other.unit, text.unit) && shares_front_end(other, text);
        self.texts
            .iter()
            .find(same)
            .filter(|_| self.mode() != Mode::Lto && self.session.launcher.is_none())
            .unwrap_or(text)
    }

    /// The declarations of an architecture that is not built.
    pub fn declare(&self, arch: Arch) -> Result<ArchBuild> {
        let mut build = ArchBuild::new(arch);
        for text in self.texts.iter().filter(|text| text.arch == arch) {
            // The same text declares the same things, so another architecture may have done the work.
            let same = |other: &&Text<'_>| std::ptr::eq(other.unit, text.unit) && other.digest == text.digest;
            let text = self.representative(self.texts.iter().find(same).unwrap_or(text));
            let front_end = FrontEnd::new(self.session, text, self.mode(), &self.plan.options)?;
            let is_built = self.targets.archs().contains(&text.arch);
            let interface =
                self.interface(&front_end, || if is_built { front_end.declarations() } else { front_end.check() })?;
            build.report.interfaces.push(interface);
        }
        Ok(build)
    }

    pub fn build(&self, arch: Arch) -> Result<ArchBuild> {
        let inputs = self.plan.inputs.iter().zip(self.objects).filter(|(input, _)| input.is_built_for(arch));
        let builds = self.session.parallel(inputs, |(input, objects)| self.compile(input, objects, arch))?;
        let mut build = self.optimise_partly(builds.into_iter().fold(ArchBuild::new(arch), ArchBuild::absorb), arch)?;
        let (mut pieces, mut ptx, mut without_ptx) = (Vec::new(), Vec::new(), Vec::new());
        for Part { piece, ptx: own, args } in std::mem::take(&mut build.parts) {
            match own {
                Some(own) => ptx.push((own, args)),
                None => without_ptx.push(piece.label.clone()),
            }
            pieces.push(piece);
        }

        let subject = self.subject(arch);
        let wants_ptx = self.targets.ptx.contains(&arch);
        let mut relocatable_ptx = self.mode() != Mode::WholeProgram;
        let cubins = if self.mode() == Mode::WholeProgram || self.plan.options.relocatable {
            pieces.into_iter().map(|piece| piece.bytes).collect()
        } else {
            let link = self.link(arch, &pieces);
            let (cubin, log) = link.cubin()?;
            build.note(None, &log);
            if wants_ptx && pieces.iter().all(|piece| piece.is_lto) {
                let (linked, args) =
                    (link.ptx(false)?, code_args(&self.plan.inputs[0], &self.plan.options, &self.session.toolkit)?);
                assemble(self.session, subject, (&linked, arch), false, &args)?;
                (ptx, without_ptx, relocatable_ptx) = (vec![(linked, args)], Vec::new(), false);
            } else if wants_ptx && ptx.iter().any(|(ptx, _)| calls_device_runtime(ptx)) {
                without_ptx.push("the CUDA device runtime".to_owned());
            }
            vec![cubin]
        };

        if self.targets.cubins.contains(&arch) {
            let debug = self.plan.inputs.iter().any(|input| input.flags.is_debug());
            build.packed = self.session.parallel(&cubins, |cubin| self.packer.cubin(subject, (cubin, arch), debug))?;
        }
        if wants_ptx && without_ptx.is_empty() {
            let pack =
                |(ptx, args): &(Vec<u8>, Vec<String>)| self.packer.ptx(subject, (ptx, arch), relocatable_ptx, args);
            build.packed.extend(self.session.parallel(&ptx, pack)?);
        } else if wants_ptx {
            let why = format!("{} has no PTX for {}", without_ptx.join(" and "), arch.virtual_name());
            if build.packed.is_empty() {
                bail!(
                    "cannot build the bundle `{}` as PTX: {why}; rebuild it with PTX, or change `archs`",
                    self.plan.name
                );
            }
            build.warnings.push(Warning::plain(format!(
                "the bundle `{}` will run only on GPUs that one of its cubins fits, because {why}; rebuild it with PTX, \
                 or accept this by adding `-real` to the archs",
                self.plan.name
            )));
        }
        build.report.images = cubins.into_iter().map(|cubin| (EntryKind::Sass, cubin)).collect();
        Ok(build)
    }

    fn link<'p>(&'p self, arch: Arch, pieces: &'p [Piece]) -> Link<'p> {
        let flags = &self.plan.inputs[0].flags;
        Link {
            session: self.session,
            subject: self.subject(arch),
            arch,
            pieces,
            args: &flags.linker,
            nvcc_args: &flags.nvcc,
        }
    }

    /// Where only some parts are LTO-IR, turns those into one ordinary part.
    ///
    /// nvlink 13.0 would silently drop their code, and this also gives PTX for the driver to link on newer GPUs.
    fn optimise_partly(&self, mut build: ArchBuild, arch: Arch) -> Result<ArchBuild> {
        if build.parts.iter().all(|part| part.piece.is_lto) || !build.parts.iter().any(|part| part.piece.is_lto) {
            return Ok(build);
        }
        let parts: Vec<_> = build.parts.extract_if(.., |part| part.piece.is_lto).collect();
        let (args, subject) = (parts[0].args.clone(), self.subject(arch));
        let pieces: Vec<_> = parts.into_iter().map(|part| part.piece).collect();
        let ptx = self.link(arch, &pieces).ptx(true)?;
        let label = Vec::from_iter(pieces.iter().map(|piece| piece.label.as_str())).join(" or ");
        Ok(build.absorb(self.assemble(Subject { label: &label, ..subject }, ptx, arch, &args)?))
    }

    /// One input's parts.
    fn compile(&self, input: &Input, objects: &[Object<'_>], arch: Arch) -> Result<ArchBuild> {
        let subject = Subject { label: &input.label, weight: input.bytes.len() as u64, ..self.subject(arch) };
        let (args, toolkit) =
            (code_args(input, &self.plan.options, &self.session.toolkit)?, self.session.toolkit.version);
        if let Some(text) = self.texts.iter().find(|text| std::ptr::eq(text.unit.input, input) && text.arch == arch) {
            return self.compile_text(self.representative(text), subject, arch, &args);
        }
        if input.kind == InputKind::NvvmIr {
            let (ptx, libdevice) = nvvm::compile(self.session, input, subject, arch)?;
            return Ok(ArchBuild { libdevice, ..self.assemble(subject, ptx, arch, &args)? });
        }
        let kinds =
            &[EntryKind::Sass, EntryKind::Ptx, EntryKind::LtoIr][..if self.mode() == Mode::Lto { 3 } else { 2 }];
        let part = |object: &Object<'_>| {
            let best = object.best(kinds, arch, toolkit).ok_or_else(|| object.no_code_for(arch, toolkit))?;
            let (subject, kind) = (Subject { label: &object.label, ..subject }, best.image.kind);
            let is_needed = kind == EntryKind::Ptx || self.targets.ptx.contains(&arch);
            let ptx = object
                .best(&[EntryKind::Ptx], arch, toolkit)
                .filter(|_| is_needed)
                .map(|form| form.bytes())
                .transpose()?;
            // Beside a cubin, this only checks the PTX that is shipped.
            match ptx.clone().map(|ptx| self.assemble(subject, ptx, arch, &args)).transpose()? {
                Some(assembled) if kind == EntryKind::Ptx => Ok(assembled),
                _ => Ok(ArchBuild::of_part(arch, subject.label, (kind, best.bytes()?), ptx, &args)),
            }
        };
        Ok(self.session.parallel(objects, part)?.into_iter().fold(ArchBuild::new(arch), ArchBuild::absorb))
    }

    fn compile_text(&self, text: &Text<'_>, subject: Subject<'_>, arch: Arch, args: &[String]) -> Result<ArchBuild> {
        let front_end = FrontEnd::new(self.session, text, self.mode(), &self.plan.options)?;
        let translation = front_end.compile()?;
        let code = || retarget(translation.code(), text.arch, arch).into_owned();
        let part = |compiled, ptx| Ok(ArchBuild::of_part(arch, subject.label, compiled, ptx, args));
        let finish = || match translation.cubin() {
            _ if self.mode() == Mode::Lto => part((EntryKind::LtoIr, code()), None),
            Some(cubin) => part((EntryKind::Sass, cubin.to_vec()), Some(code())),
            None => self.assemble(subject, code(), arch, args),
        };
        let (mut build, interface) =
            self.session.both(finish, || self.interface(&front_end, || front_end.declarations()))?;
        build.note(self.units.iter().position(|unit| std::ptr::eq(unit, text.unit)), translation.log());
        build.report.interfaces.push(interface);
        Ok(build)
    }

    /// The part for this PTX.
    fn assemble(&self, subject: Subject<'_>, ptx: Vec<u8>, arch: Arch, args: &[String]) -> Result<ArchBuild> {
        let relocatable = self.mode() != Mode::WholeProgram;
        // Packing PTX takes a while, so it starts now. `build` finds the result.
        let pack = || {
            self.targets
                .ptx
                .contains(&arch)
                .then(|| self.packer.ptx(subject, (&ptx, arch), relocatable, args))
                .transpose()
        };
        let (assembled, _) =
            self.session.both(|| assemble(self.session, subject, (&ptx, arch), relocatable, args), pack)?;
        let mut build = ArchBuild::of_part(arch, subject.label, (EntryKind::Sass, assembled.cubin), Some(ptx), args);
        build.note(None, &assembled.log);
        Ok(build)
    }
}

/// Whether the PTX needs `libcudadevrt`, as a launch from a kernel does. The driver cannot supply that at load.
fn calls_device_runtime(ptx: &[u8]) -> bool {
    let is_runtime = |name: &&str| name.starts_with("__cudaCDP") || name.starts_with("cuda");
    memchr::memmem::find(ptx, b" __cudaCDP").or(memchr::memmem::find(ptx, b" cuda")).is_some()
        && Ptx::parse(ptx).is_ok_and(|ptx| ptx.external_functions().iter().any(is_runtime))
}
