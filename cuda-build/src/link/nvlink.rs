//! The device link.

use crate::compile::assemble;
use crate::error::{Cause, Error, Result};
use crate::session::{Session, Step, Subject};
use crate::toolkit::Tool;
use cuda_image::Arch;

/// A relocatable cubin, or a fatbin of LTO-IR.
pub struct Piece {
    /// Where it came from, for messages.
    pub label: String,
    pub bytes: Vec<u8>,
    pub is_lto: bool,
}

pub struct Link<'a> {
    pub session: &'a Session,
    pub subject: Subject<'a>,
    pub arch: Arch,
    pub pieces: &'a [Piece],
    /// For nvlink.
    pub args: &'a [String],
    /// The user's other flags.
    pub nvcc_args: &'a [String],
}

impl Link<'_> {
    /// The linked cubin and nvlink's messages.
    pub fn cubin(&self) -> Result<(Vec<u8>, String)> {
        let mut mode = vec![format!("-arch={}", self.arch), "-v".to_owned()];
        if !self.pieces.iter().any(|piece| piece.is_lto) {
            return self.run(&mode);
        }
        // Here nvlink runs ptxas.
        let is_for_ptxas =
            |arg: &&String| ["-Xptxas=", "--ptxas-options="].iter().any(|option| arg.starts_with(option));
        let options = self.nvcc_args.iter().filter(is_for_ptxas).filter_map(|arg| arg.split_once('='));
        mode.extend(options.map(|(_, value)| value).chain(["-v"]).map(|value| format!("-Xptxas={value}")));
        self.run(&mode).map_err(|error| self.without_lto(&error).unwrap_or(error))
    }

    /// The error of an ordinary link of the same pieces, which unlike that of LTO says where a symbol is.
    fn without_lto(&self, error: &Error) -> Option<Error> {
        let plain = |piece: &Piece| {
            let ptx = Link { pieces: std::slice::from_ref(piece), ..*self }.ptx(true).ok()?;
            let bytes = assemble(self.session, self.subject, (&ptx, self.arch), true, self.nvcc_args).ok()?.cubin;
            Some(Piece { label: piece.label.clone(), bytes, is_lto: false })
        };
        let is_worth_it = error.cause() == Cause::Rejected;
        let pieces: Vec<_> = is_worth_it.then(|| self.pieces.iter().map(plain).collect::<Option<_>>())??;
        Link { pieces: &pieces, ..*self }.cubin().err()
    }

    /// The linked PTX. Every piece must be LTO-IR. With `partial`, it keeps what other code may refer to.
    pub fn ptx(&self, partial: bool) -> Result<Vec<u8>> {
        let mut mode = vec![format!("-arch={}", self.arch.virtual_name()), "-emit-ptx".to_owned()];
        mode.extend(partial.then(|| "--force-partial-lto".to_owned()));
        let (mut ptx, _) = self.run(&mode)?;
        ptx.retain(|&byte| byte != 0);
        Ok(ptx)
    }

    fn run(&self, mode: &[String]) -> Result<(Vec<u8>, String)> {
        let Self { session, pieces, .. } = self;
        let file =
            |(index, piece): (usize, &Piece)| format!("input{index}.{}", if piece.is_lto { "fatbin" } else { "cubin" });
        let names: Vec<_> = pieces.iter().enumerate().map(|pair| (file(pair), pair.1.label.clone())).collect();
        let lto = pieces.iter().any(|piece| piece.is_lto);
        // It is dropped if nothing uses it, but a link with LTO fails without it.
        let runtime = session.toolkit.library(if cfg!(windows) { "cudadevrt.lib" } else { "libcudadevrt.a" });
        let runtime = if lto { Some(runtime?) } else { runtime.ok() };
        let runtime_name = if cfg!(windows) { "cudadevrt.lib" } else { "libcudadevrt.a" };
        let step = Step::new("link", Subject { names: &names, ..self.subject }, Tool::Nvlink, &["linked.out"])
            .args(mode)
            .args(["-o", "linked.out"])
            .args(lto.then_some(["-dlto", "-nvvmpath=nvvm"]).into_iter().flatten())
            .args(self.args)
            .args(names.iter().map(|(file, _)| file))
            .args(runtime.as_ref().map(|_| runtime_name));

        let mut digests: Vec<_> = pieces.iter().map(|piece| blake3::hash(&piece.bytes)).collect();
        digests.extend(runtime.as_ref().and_then(|path| session.files.digest(path)));
        let link = || {
            session.produce(&step, |folder| {
                names.iter().zip(*pieces).try_for_each(|((file, _), piece)| folder.write(file, &piece.bytes))?;
                runtime.iter().try_for_each(|path| folder.link(runtime_name, path))?;
                // nvlink wants libNVVM at this path, which pip's layout does not have.
                let nvvm = lto.then(|| super::nvvm::library(&session.toolkit)).transpose()?;
                let place = |path: &std::path::Path| match path.file_name().filter(|_| cfg!(windows)) {
                    Some(file) => format!("nvvm/bin/{}", file.display()),
                    None => "nvvm/lib64/libnvvm.so".to_owned(),
                };
                nvvm.iter().try_for_each(|path| folder.link(&place(path), path))
            })
        };
        let outputs = session.cached(&step, session.key(&step, &digests), link).map_err(with_remedy)?;
        let log = names.iter().fold(outputs.log.clone(), |log, (file, label)| log.replace(file, label));
        Ok((outputs.files[0].clone(), log))
    }
}

fn with_remedy(error: Error) -> Error {
    let text = error.to_string();
    let remedy = if text.contains("Undefined reference") {
        "add the input that defines the symbol, or set `relocatable` to supply it at run time"
    } else if text.contains("Multiple definition") || text.contains("multiply defined") {
        "keep one definition, or make the others `static` or `inline`"
    } else {
        return error;
    };
    Error::caused(Cause::Rejected, text.replacen('\n', &format!("; {remedy}\n"), 1))
}
