//! Which architectures are built.

use crate::project::Project;
use crate::tools::{RELEASE, images, instructions};
use crate::{K, driver};
use cuda_tests::assert_has;

fn built(project: &Project) -> String {
    project.build();
    project.images()
}

#[test]
#[ignore = "slow"]
fn the_first_list_that_is_set_wins() {
    let mut project = Project::new("# no archs", &[("k.cu", K)]);
    let default = built(&project);
    assert!(default.starts_with("sm_75 cubin, sm_80 cubin, sm_90 cubin, ") && default.ends_with("PTX"), "{default}");
    for (variable, list, expected) in [
        ("TORCH_CUDA_ARCH_LIST", "7.5 8.6+PTX", "sm_75 cubin, sm_86 cubin, compute_86 PTX"),
        ("CUDA_COMPUTE_CAP", "89", "sm_89 cubin, compute_89 PTX"),
        ("CUDAARCHS", "80-real;90-VIRTUAL", "sm_80 cubin, compute_90 PTX"),
    ] {
        project = project.with(variable, list);
        assert_eq!(built(&project), expected);
    }
    project.declare("archs = ['SM_80', '90a']");
    assert_eq!(built(&project), "sm_80 cubin, compute_80 PTX, sm_90a cubin");
    assert_eq!(built(&project.with("CUDA_BUILD_ARCHS", "8.9,9.0")), "sm_89 cubin, compute_89 PTX, sm_90a cubin");
}

#[test]
fn suffixes_define_their_macros() {
    let source = "#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__CUDA_ARCH_FAMILY_SPECIFIC__)\n__global__ void special() {}\n#endif";
    let (list, special) = if RELEASE.major >= 13 {
        ("90;90a;100;100f;120a", "[sm_90a, sm_100f, sm_120a]")
    } else {
        ("90;90a", "[sm_90a]")
    };
    let project = Project::new(&format!("archs = '{list}'"), &[("k.cu", source)]);
    project.build();
    assert_eq!(format!("{:?}", project.manifest().kernels[0].info.archs()), special);
    assert_eq!(images(&project.fatbin_path()).len(), project.images().split(", ").count());
}

#[test]
fn a_wrong_architecture_fails_before_any_compile() {
    let project = Project::new("", &[("k.cu", K)]);
    project.with("CUDA_BUILD_ARCHS", "35").fails(&["cannot build for sm_35", "CUDA_BUILD_ARCHS", "sm_75, sm_80"]);
    project.with("CUDA_BUILD_ARCHS", "86a").fails(&["in CUDA_BUILD_ARCHS", "`86a` does not exist"]);
    project.with("CUDA_BUILD_ARCHS", "8,6").fails(&["`8` is not a GPU architecture"]);
}

#[test]
fn native_asks_the_driver_for_every_gpu() {
    let project = Project::new("archs = 'native'", &[("k.cu", K)]);
    driver::missing(&project).fails(&["`native`", "no NVIDIA driver", "CUDA_BUILD_ARCHS"]);
    let project = driver::fake(&project);
    project.with("FAKE_GPUS", "").fails(&["`native`", "finds no GPU"]);
    assert_eq!(built(&project.with("FAKE_GPUS", "75 89")), "sm_75 cubin, compute_75 PTX, sm_89 cubin, compute_89 PTX");
    assert_has(
        &project.with("FAKE_GPUS", "190").build().warnings(),
        &["does not know this machine's GPU (sm_190)", "PTX"],
    );
}

#[test]
fn cross_compiling_follows_the_target() {
    let source =
        "static_assert(char(-1) > 0 && sizeof(long) == 8, \"\");\n__global__ void k(char c, long *p) { *p = c; }";
    let project = Project::new("archs = '87'", &[("k.cu", source)]).with("TARGET", "aarch64-unknown-linux-gnu");
    let outcome = project.build();
    assert_eq!(
        (project.images().as_str(), &project.handles()[..]),
        ("sm_87 cubin, compute_87 PTX", &["k(i8, *mut i64)".to_owned()][..])
    );
    assert_has(&project.ptx(), &["ld.param.u8"]);
    assert!(!project.ptx().contains(".s8") && outcome.directives("rustc-link-lib").is_empty());
    let archive = std::fs::read_dir(project.out.join("k.link")).unwrap().next().unwrap().unwrap().path();
    assert_has(&crate::tools::run(std::process::Command::new("readelf").arg("-h").arg(archive)), &["AArch64"]);
    driver::fake(&project).with("FAKE_GPUS", "90").with("CUDA_BUILD_ARCHS", "native").fails(&["for another machine"]);
}

const HOPPER_ONLY: &str = "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n__global__ void hopper() {}\n#endif\n";

#[test]
#[ignore = "slow"]
fn cudaforges_variable_gives_cudaforges_target() {
    let project = Project::new("# no archs", &[("k.cu", K)]).with("CUDA_COMPUTE_CAP", "90");
    assert_eq!(project.build().ran("compile"), ["k.cu for sm_90"]);
    assert_eq!(project.images(), "compute_90 PTX, sm_90a cubin");
    project.nvcc("-fatbin -gencode=arch=compute_90a,code=sm_90a k.cu -o stock.fatbin");
    assert_eq!(instructions(&project.fatbin_path()), instructions(&project.path("stock.fatbin")));
    if RELEASE.major >= 13 {
        assert_eq!(built(&project.with("CUDA_COMPUTE_CAP", "120")), "compute_120 PTX, sm_120a cubin");
        assert_eq!(built(&project.with("CUDA_COMPUTE_CAP", "121")), "compute_121 PTX, sm_121f cubin");
    }

    project.write("k.cu", format!("{HOPPER_ONLY}{K}"));
    project.build();
    assert_eq!(format!("{:?}", project.manifest().kernels[0].info.archs()), "[sm_90a]");
}

#[test]
fn native_keeps_the_suffix_that_the_crate_declares() {
    let project = driver::fake(&Project::new("archs = '80;90a'", &[("k.cu", K)])).with("CUDA_BUILD_ARCHS", "native");
    assert_eq!(built(&project.with("FAKE_GPUS", "90")), "sm_90a cubin");
    assert_eq!(built(&project.with("FAKE_GPUS", "89")), "sm_89 cubin, compute_89 PTX");
}

#[test]
fn a_list_for_another_tool_is_read_as_that_tool_reads_it() {
    let project = Project::new("# no archs", &[("k.cu", K)]);
    assert_eq!(built(&project.with("CUDAARCHS", "80-real;90")), "sm_80 cubin, sm_90 cubin, compute_90 PTX");

    let project = driver::missing(&project).with("CUDAARCHS", "OFF;native").with("TORCH_CUDA_ARCH_LIST", "3.5;9.0+PTX");
    assert_has(
        &project.build().warnings(),
        &[
            "`OFF` in CUDAARCHS is skipped",
            "`native` in CUDAARCHS is skipped",
            "`3.5` in TORCH_CUDA_ARCH_LIST is skipped",
        ],
    );
    assert_eq!(project.images(), "sm_90 cubin, compute_90 PTX");
}
