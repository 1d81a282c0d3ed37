//! The run-time crate's error paths, with no driver or a fake one.

use crate::project::Project;
use crate::tools::{RELEASE, run};
use cuda_tests::assert_has;
use std::process::Command;

/// The same crate, with this as the only `libcuda`.
fn with_library(project: &Project, source: Option<&str>) -> Project {
    let folder = tempfile::tempdir_in(project.beside("")).unwrap().keep();
    std::fs::write(folder.join("libcuda.so"), "").unwrap();
    if let Some(source) = source {
        std::fs::write(folder.join("fake.c"), source).unwrap();
        run(Command::new("cc").args(["-shared", "-fPIC", "fake.c", "-o", "libcuda.so"]).current_dir(&folder));
    }
    std::os::unix::fs::symlink("libcuda.so", folder.join("libcuda.so.1")).unwrap();
    project.with("LD_LIBRARY_PATH", folder)
}

pub fn missing(project: &Project) -> Project {
    with_library(project, None)
}

/// `FAKE_GPUS` lists its GPUs, and `FAKE_DRIVER` is its version. It refuses every image.
pub fn fake(project: &Project) -> Project {
    with_library(project, Some(include_str!("../../fake_driver.c"))).with("FAKE_DRIVER", "13090")
}

/// What getting a kernel of the bundle `options` (sm_80, sm_90 and compute_90) reports.
fn get(project: &Project, ordinal: &str) -> String {
    run(project.command(env!("CARGO_BIN_EXE_get-kernel")).arg(ordinal))
}

#[test]
fn no_driver_a_stub_and_no_gpu() {
    let project = Project::new("", &[]);
    assert_has(&get(&missing(&project), "0"), &["NoDriver: there is no NVIDIA driver", "CUDA error 2"]);
    assert_has(&get(&with_library(&project, Some("")), "0"), &["NoDriver", "has no `cuInit`", "stub"]);
    let project = fake(&project);
    assert_has(&get(&project.with("FAKE_GPUS", "stub"), "0"), &["NoDriver", "`stubs` folder"]);
    assert_has(&get(&project.with("FAKE_GPUS", "forked"), "0"), &["made by `fork`"]);
    assert_has(&get(&project.with("FAKE_GPUS", ""), "0"), &["NoDevice"]);
    assert_has(&get(&project.with("FAKE_GPUS", "90"), "1"), &["NoDevice: there is no GPU 1: the driver finds 1"]);
}

#[test]
fn no_image_fits() {
    let project = fake(&Project::new("", &[])).with("FAKE_GPUS", "75 120");
    let parts = ["NoImage", "GPU 0 (Fake, compute capability 7.5, driver for CUDA 13.9)", "75 in CUDA_BUILD_ARCHS"];
    assert_has(&get(&project, "0"), &parts);
    assert_has(&get(&project, "0"), &["sm_80 cubin: it is for a newer GPU", "sm_90 cubin", "compute_90 PTX"]);
    // The driver below can compile the PTX of these.
    if *RELEASE <= cuda_image::Version::new(12, 2) {
        return;
    }
    let parts = [
        "capability 12.0, driver for CUDA 12.2",
        &format!("needs a driver for CUDA {}", *RELEASE),
        "update the driver",
    ];
    assert_has(&get(&project.with("FAKE_DRIVER", "12020"), "1"), &parts);
}

#[test]
fn a_cubin_needs_a_driver_of_its_major_release() {
    let report = get(&fake(&Project::new("", &[])).with("FAKE_GPUS", "90").with("FAKE_DRIVER", "12020"), "0");
    let part = if RELEASE.major >= 13 {
        "sm_90 cubin: it needs a driver for CUDA 13.0"
    } else {
        "cannot load the sm_90 cubin"
    };
    assert_has(&report, &[part]);
}

#[test]
fn each_image_that_fits_is_tried_and_the_first_failure_is_reported() {
    let report = get(&fake(&Project::new("", &[])).with("FAKE_GPUS", "90"), "0");
    assert_has(
        &report,
        &["offered fatbin of kind 2\noffered fatbin of kind 1\n", "Jit: cannot load the sm_90 cubin", "the fake log"],
    );
}

#[test]
fn a_driver_without_zstandard_gets_the_image_decompressed() {
    let project = Project::new("", &[("k.cu", crate::K)]);
    let fatbin = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/zstandard-ptx.fatbin");
    for (driver, offered) in [("12020", "offered text"), ("12040", "offered fatbin of kind 1")] {
        let project = fake(&project).with("FAKE_GPUS", "90").with("FAKE_DRIVER", driver);
        assert_has(&run(project.command(env!("CARGO_BIN_EXE_get-kernel")).args(["0", fatbin])), &[offered]);
    }
}

#[test]
fn a_relocatable_cubin_needs_a_driver_as_new_as_its_toolkit() {
    let project = fake(&Project::new("", &[])).with("FAKE_GPUS", "90").with("FAKE_DRIVER", "12020");
    let get = |file: &str| {
        let path = format!("{}/cuda-image/tests/corpus/{file}", crate::cargo::ROOT);
        run(project.command(env!("CARGO_BIN_EXE_get-kernel")).args(["0", &path]))
    };
    for relocatable in ["cu12.4-rdc.cubin", "cu12.4-rdc.fatbin"] {
        assert_has(&get(relocatable), &["NoImage", "sm_90 cubin: it needs a driver for CUDA 12.4 or later"]);
    }
    assert_has(&get("cu12.4-linked.cubin"), &["offered"]);
}
