//! The real tools, and stand-ins for them.

use cuda_image::Version;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const NVCC: &str = env!("TEST_NVCC");

pub static RELEASE: LazyLock<Version> = LazyLock::new(|| {
    let banner = run(Command::new(NVCC).arg("--version"));
    banner.split_once("release ").unwrap().1.split(',').next().unwrap().parse().unwrap()
});

/// A folder with the system's programs, except nvcc.
pub static PROGRAMS: LazyLock<String> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/programs");
    run(Command::new("sh").args(["-c", "mkdir -p \"$0\" && ln -sf /usr/bin/* \"$0\" && rm -f \"$0/nvcc\"", folder]));
    folder.to_owned()
});

/// A command that finds no nvcc in the standard folders.
///
/// On a machine that has one there, it runs in a mount namespace where that file is empty. The toolkit of the tests
/// stays within reach under `home`, and `MOVED_NVCC` says where.
pub fn hiding_standard_toolkits(program: impl AsRef<OsStr>, home: &Path) -> Command {
    const STANDARD: &str = "/usr/local/cuda*/bin/nvcc /opt/cuda/bin/nvcc /usr/lib/cuda/bin/nvcc";
    static FOUND: LazyLock<String> =
        LazyLock::new(|| run(Command::new("sh").args(["-c", &format!("realpath -qe {STANDARD} | sort -u")])));
    if FOUND.is_empty() {
        return Command::new(program);
    }
    let script = "mkdir -p \"$2\" && mount --rbind \"${1%/bin/nvcc}\" \"$2\" && mount --make-rprivate \"$2\" || exit
        for nvcc in $0; do mount --bind /dev/null \"$nvcc\"; done
        export MOVED_NVCC=$2/bin/nvcc; shift 2; exec \"$@\"";
    let mut command = Command::new("/usr/bin/unshare");
    command
        .args(["--map-root-user", "--mount", "/bin/sh", "-c", script, &FOUND, NVCC])
        .arg(home.join("moved"))
        .arg(program);
    command
}

/// Runs a command that must succeed, and returns its output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{text}{}", String::from_utf8_lossy(&output.stderr));
    text
}

/// The folder that pip has installed these packages in, once for all runs.
pub fn pip(packages: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(packages[0].replace('=', ""));
    let lock = std::fs::File::create(folder.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.exists() {
        let partial = folder.with_extension("partial");
        run(Command::new("python3")
            .args(["-m", "pip", "install", "-q", "--no-deps", "--upgrade", "--target"])
            .arg(&partial)
            .args(packages));
        std::fs::rename(partial, &folder).unwrap();
    }
    folder
}

/// cuobjdump, with the nvdisasm that it calls.
pub fn cuobjdump() -> Command {
    let folder = pip(&["nvidia-cuda-cuobjdump==13.5.*", "nvidia-cuda-nvdisasm==13.5.*"]).join("nvidia/cu13/bin");
    let mut command = Command::new(folder.join("cuobjdump"));
    command.env("NVDISASM_PATH", folder);
    command
}

/// The cuobjdump that can read this file. 13.5 cannot read the sm_90 cubins of CUDA 12.0, so for what a test has built in
/// its temporary folder, `TEST_CUOBJDUMP` can name the folder of an older one.
fn cuobjdump_for(file: &Path) -> Command {
    let is_built = !file.starts_with(crate::cargo::ROOT) && !file.starts_with(env!("CARGO_TARGET_TMPDIR"));
    let Some(folder) = std::env::var_os("TEST_CUOBJDUMP").filter(|_| is_built) else { return cuobjdump() };
    let mut command = Command::new(Path::new(&folder).join("cuobjdump"));
    command.env("NVDISASM_PATH", folder);
    command
}

/// The instructions of each kernel in each cubin, sorted.
pub fn instructions(file: &Path) -> Vec<String> {
    let listing = run(cuobjdump_for(file).arg("-sass").arg(file));
    let mut kernels = Vec::new();
    for (arch, cubin) in listing.split("code for ").skip(1).filter_map(|cubin| cubin.split_once('\n')) {
        for (name, body) in cubin.split("Function : ").skip(1).filter_map(|function| function.split_once('\n')) {
            // The columns are as wide as the cubin's longest instruction.
            let lines = body.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
            let code: Vec<_> = lines.filter(|line| line.starts_with("/*")).collect();
            // A function with internal linkage has the file's name in its symbol.
            kernels.push(format!("{arch} {}\n{}", cuda_image::__private::demangle(name), code.join("\n")));
        }
    }
    assert!(!kernels.is_empty(), "{} has no machine code", file.display());
    kernels.sort();
    kernels
}

/// The images that cuobjdump finds in a file, like `sm_80.cubin`.
pub fn images(file: &Path) -> Vec<String> {
    images_by(cuobjdump_for(file), file)
}

pub fn images_by(mut cuobjdump: Command, file: &Path) -> Vec<String> {
    let listing = run(cuobjdump.args(["-all", "-lelf", "-lptx"]).arg(file));
    let mut images: Vec<_> = listing.lines().filter_map(|line| Some(line[line.rfind("sm_")?..].to_owned())).collect();
    images.sort();
    images
}

/// The same without the encodings, and without the places in constant memory, which follow the order of a module's variables.
pub fn operations(file: &Path) -> Vec<String> {
    let operation = |line: &str| {
        let text = line.rsplit_once("/*").map_or(line, |(text, _encoding)| text);
        text.split("c[0x").next().unwrap().trim().to_owned()
    };
    let mut kernels = Vec::from_iter(
        instructions(file).iter().map(|kernel| Vec::from_iter(kernel.lines().map(operation)).join("\n")),
    );
    kernels.sort();
    kernels
}
