//! Each image becomes a fatbin of one entry, so that images are compressed in parallel and cached one by one.

use crate::Compression;
use crate::error::Result;
use crate::session::{Session, Step, Subject};
use crate::toolkit::{Tool, ptx_target};
use cuda_image::Arch;

pub struct Packer<'a> {
    session: &'a Session,
    /// The options for `fatbinary`.
    compression: &'static [&'static str],
}

impl<'a> Packer<'a> {
    /// The packer of a bundle, whose loader says so if the driver is too old for Zstandard.
    pub fn new(session: &'a Session, compression: Compression) -> Result<Self> {
        if compression == Compression::Balance && session.toolkit.is_at_least(12, 8) {
            return Ok(Self { session, compression: &["-compress-all", "-compress-mode=balance"] });
        }
        Self::for_library(session, compression)
    }

    /// The packer of a static library. Its `Balance` is the toolkit's default, which every driver of that major reads.
    pub fn for_library(session: &'a Session, compression: Compression) -> Result<Self> {
        let compression: &[&str] = match compression {
            Compression::None => &["-compress=false"],
            Compression::Size => {
                session.toolkit.require((12, 8), "the compression mode `size`")?;
                &["-compress-all", "-compress-mode=size"]
            }
            Compression::Speed if session.toolkit.is_at_least(12, 8) => &["-compress-all", "-compress-mode=speed"],
            // Before 12.8 the only method is LZ4.
            Compression::Speed | Compression::Balance => &["-compress-all"],
        };
        Ok(Self { session, compression })
    }

    /// The compression options, for nvcc to pass on.
    pub fn nvcc_args(&self) -> impl Iterator<Item = String> + use<> {
        self.compression.iter().map(|option| format!("-Xfatbin={option}"))
    }

    pub fn cubin(&self, subject: Subject<'_>, (cubin, arch): (&[u8], Arch), debug: bool) -> Result<Vec<u8>> {
        let image = format!("--image3=kind=elf,sm={}{},file=unit.cubin", arch.number(), arch.suffix().as_str());
        let step = Step::new("pack", subject, Tool::Fatbinary, &["unit.fatbin"])
            .args(["--create=unit.fatbin", "-64", &image])
            .args(debug.then_some("-g"))
            .args(self.compression.iter().copied());
        Ok(self.session.run(&step, &[("unit.cubin", cubin)])?.files[0].clone())
    }

    /// Goes through nvcc, which stores the ptxas options that `args` imply for the driver to use.
    pub fn ptx(
        &self,
        subject: Subject<'_>,
        (ptx, arch): (&[u8], Arch),
        relocatable: bool,
        args: &[String],
    ) -> Result<Vec<u8>> {
        let target = ptx_target(arch);
        let step = Step::new("pack", subject, Tool::Nvcc, &["unit.fatbin"])
            .args(["-fatbin", &target, "unit.ptx", "-o", "unit.fatbin"])
            .args(relocatable.then_some("-rdc=true"))
            .args(args)
            .args(self.nvcc_args());
        Ok(self.session.run(&step, &[("unit.ptx", ptx)])?.files[0].clone())
    }
}
