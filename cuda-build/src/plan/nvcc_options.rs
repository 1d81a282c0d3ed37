//! Knows the syntax of nvcc's arguments, and which options a user may not pass.

/// Options that cannot be used, for one reason.
pub struct Refusal {
    /// Those that take a value.
    with_value: &'static [&'static str],
    /// Those that take none.
    alone: &'static [&'static str],
    pub remedy: &'static str,
}

const LIBRARIES: Refusal = Refusal {
    with_value: &["-l", "--library", "-L", "--library-path"],
    alone: &[],
    remedy: "name a host library with `link`, as in `link(\"cuda\")` for the driver, and add device code with `file`",
};

const REFUSALS: [Refusal; 3] = [
    Refusal {
        with_value: &["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"],
        alone: &[],
        remedy: "use `archs` or CUDA_BUILD_ARCHS",
    },
    Refusal {
        with_value: &["-o", "--output-file", "-x", "--x", "-MF", "--dependency-output", "-odir", "--output-directory"],
        alone: &[
            "-c",
            "--compile",
            "-ptx",
            "--ptx",
            "-cubin",
            "--cubin",
            "-fatbin",
            "--fatbin",
            "-E",
            "--preprocess",
            "-lib",
            "--lib",
            "-dlink",
            "--device-link",
            "-cuda",
            "--cuda",
            "-optix-ir",
            "--optix-ir",
            "-link",
            "--link",
            "-run",
            "--run",
            "-dw",
            "--device-w",
            "-M",
            "--generate-dependencies",
            "-MM",
            "--generate-nonsystem-dependencies",
            "-MD",
            "-MMD",
            "-dryrun",
            "--dryrun",
        ],
        remedy: "cuda-build chooses the outputs, so leave it out",
    },
    LIBRARIES,
];

/// Options whose value is for another tool, and so may itself start with `-`.
pub const FORWARDING: &[&str] = &[
    "-Xcompiler",
    "--compiler-options",
    "-Xptxas",
    "--ptxas-options",
    "-Xcudafe",
    "-Xcicc",
    "-Xfatbin",
    "-Xlinker",
    "--linker-options",
    "-Xarchive",
    "--archive-options",
    "-Xnvlink",
    "--nvlink-options",
];

/// One argument: `-std=c++17`, `-Iinc`, `-std c++17` or `-w`.
pub struct Argument<'a> {
    pub option: &'a str,
    /// The value, if it is in the same argument.
    pub attached: Option<&'a str>,
}

impl<'a> Argument<'a> {
    pub fn parse(argument: &'a str) -> Self {
        let (option, attached) = match argument.split_once(['=', ' ']) {
            Some((option, value)) => (option, Some(value)),
            None => (argument, None),
        };
        // These start as `-l` does, but name no library.
        let is_long = matches!(option, "-lineinfo" | "-lto" | "-ldir" | "-ltoir" | "-lib" | "-link");
        if !is_long
            && let Some((short, value)) = argument.split_at_checked(2)
            && matches!(short, "-I" | "-D" | "-U" | "-L" | "-l")
            && !value.is_empty()
        {
            return Self { option: short, attached: Some(value.trim_start_matches(['=', ' '])) };
        }
        Self { option, attached }
    }

    pub fn refusal(&self) -> Option<&'static Refusal> {
        REFUSALS
            .iter()
            .find(|refusal| refusal.with_value.contains(&self.option) || refusal.alone.contains(&self.option))
    }

    /// Whether the next argument is the value of this one, which is refused or forwards it.
    pub fn takes_next(&self) -> bool {
        if self.attached.is_some() {
            return false;
        }
        REFUSALS.iter().any(|refusal| refusal.with_value.contains(&self.option))
            || FORWARDING.contains(&self.option)
            || matches!(self.option, "-rdc" | "--relocatable-device-code")
    }
}
