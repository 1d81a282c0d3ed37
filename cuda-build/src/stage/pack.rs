//! Each image is packed by itself, so that images are compressed in parallel and cached one by one.

use super::assemble::PtxModule;
use crate::base::error::Result;
use crate::plan::Compression;
use crate::runner::{Content, Subject};
use crate::toolkit::{Tool, Tools, ptx_target};
use cuda_image::{Arch, Version};

#[derive(Clone, Copy)]
pub struct Packer<'a> {
    tools: &'a Tools,
    /// The options for `fatbinary`.
    compression: &'static [&'static str],
}

pub struct CubinToPack<'a> {
    pub bytes: &'a [u8],
    pub arch: Arch,
    pub has_debug_info: bool,
}

impl<'a> Packer<'a> {
    /// The packer of a bundle, whose loader copes with a driver that is too old for Zstandard.
    pub fn for_bundle(tools: &'a Tools, compression: Compression) -> Result<Self> {
        if compression == Compression::Balance && tools.toolkit.is_at_least(12, 8) {
            return Ok(Self { tools, compression: &["-compress-all", "-compress-mode=balance"] });
        }
        Self::for_library(tools, compression)
    }

    /// The packer of a static library. Its `Balance` is the toolkit's default, which every driver of that major reads.
    pub fn for_library(tools: &'a Tools, compression: Compression) -> Result<Self> {
        let compression: &[&str] = match compression {
            Compression::None => &["-compress=false"],
            Compression::Size => {
                tools.toolkit.require(Version::new(12, 8), "the compression mode `size`")?;
                &["-compress-all", "-compress-mode=size"]
            }
            Compression::Speed if tools.toolkit.is_at_least(12, 8) => &["-compress-all", "-compress-mode=speed"],
            // Before 12.8 the only method is LZ4.
            Compression::Speed | Compression::Balance => &["-compress-all"],
        };
        Ok(Self { tools, compression })
    }

    /// The compression options, for nvcc to pass on.
    fn nvcc_args(self) -> Vec<String> {
        self.compression.iter().map(|option| format!("-Xfatbin={option}")).collect()
    }

    pub fn cubin(self, subject: Subject, cubin: &CubinToPack<'_>) -> Result<Vec<u8>> {
        let image =
            format!("--image3=kind=elf,sm={}{},file=unit.cubin", cubin.arch.number(), cubin.arch.suffix().as_str());
        let step = self
            .tools
            .step(Tool::Fatbinary, "pack", subject)
            .args(["--create=unit.fatbin", "-64", &image])
            .args(cubin.has_debug_info.then_some("-g"))
            .args(self.compression.iter().copied())
            .input("unit.cubin", Content::bytes(cubin.bytes))
            .outputs(["unit.fatbin"]);
        self.tools.runner.run(&step)?.take("unit.fatbin")
    }

    /// Goes through nvcc, which stores the options for ptxas with the PTX, for the driver to use.
    pub fn ptx(self, subject: Subject, ptx: &PtxModule) -> Result<Vec<u8>> {
        let step = self
            .tools
            .step(Tool::Nvcc, "pack", subject)
            .args(["-fatbin", &ptx_target(ptx.arch), "unit.ptx", "-o", "unit.fatbin"])
            .args(ptx.relocatable.then_some("-rdc=true"))
            .args(&ptx.code_args)
            .args(self.nvcc_args())
            .input("unit.ptx", Content::bytes(&ptx.text))
            .outputs(["unit.fatbin"]);
        self.tools.runner.run(&step)?.take("unit.fatbin")
    }
}
