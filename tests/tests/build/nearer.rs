//! Each GPU gets the code that the sources have for it, unless the crate itself names the plain target.

use crate::project::Project;
use crate::tools::{RELEASE, instructions};
use crate::{K, driver};
use cuda_tests::assert_has;

/// A kernel whose body is there only under this condition.
fn guarded(condition: &str) -> String {
    format!("extern \"C\" __global__ void k(int *p) {{\n#if {condition}\n*p = 1;\n#endif\n}}")
}

const ON_HOPPER: &str = "defined(__CUDA_ARCH_FEAT_SM90_ALL)";

fn built(project: &Project) -> String {
    project.build();
    project.images()
}

#[test]
fn hopper_gets_its_body_under_the_default_list() {
    let project = Project::new("# no archs", &[("k.cu", &guarded(ON_HOPPER))]);
    assert_has(&built(&project), &["sm_80 cubin, sm_90a cubin", "PTX"]);
    project.nvcc("-fatbin -gencode=arch=compute_90a,code=sm_90a k.cu -o stock.fatbin");
    assert_eq!(instructions(&project.out.join("k.sm_90a.fatbin")), instructions(&project.path("stock.fatbin")));
}

#[test]
#[ignore = "slow"]
fn hopper_gets_its_body_under_every_list_that_is_not_the_crates_own() {
    let project = Project::new("# no archs", &[("k.cu", &guarded(ON_HOPPER))]);
    let native = driver::fake(&project).with("FAKE_GPUS", "90").with("CUDA_BUILD_ARCHS", "native");
    for chosen in [native, project.with("CUDA_BUILD_ARCHS", "90"), project.with("TORCH_CUDA_ARCH_LIST", "9.0")] {
        let images = built(&chosen);
        assert!(images.contains("sm_90a cubin") && !images.contains("sm_90 cubin"), "{images}");
    }
    project.declare("archs = '90a'");
    assert_has(&built(&project.with("CUDA_BUILD_ARCHS", "90")), &["sm_90a cubin"]);
    project.declare("archs = '90-real'");
    assert_eq!(built(&project), "sm_90 cubin");
}

#[test]
#[ignore = "slow"]
fn ada_and_blackwell_get_their_bodies() {
    let project = Project::new("# no archs", &[("k.cu", &guarded("__CUDA_ARCH__ >= 890"))]);
    assert_has(&built(&project), &["sm_80 cubin, sm_89 cubin, sm_90 cubin"]);
    if RELEASE.major >= 13 {
        project.write("k.cu", guarded("defined(__CUDA_ARCH_FEAT_SM100_ALL) || defined(__CUDA_ARCH_FEAT_SM120_ALL)"));
        assert_has(&built(&project), &["sm_90 cubin", "sm_100a cubin", "sm_120a cubin"]);
    }
}

#[test]
#[ignore = "slow"]
fn a_source_for_hopper_alone_is_built_beside_the_others() {
    let keys = "# no archs\nsources = [{ file = 'k.cu' }, { file = 'h.cu', archs = '90a' }]";
    let project = Project::new(keys, &[("k.cu", K), ("h.cu", &K.replace(" k(", " h("))]);
    project.build();
    let kernels = project.manifest().kernels;
    assert_eq!(format!("{} {:?}", kernels[0].info.name(), kernels[0].info.archs()), "h [sm_90a]");
    assert!(kernels[1].info.archs().starts_with(&["75".parse().unwrap()]));
}

#[test]
#[ignore = "slow"]
fn a_library_gets_the_nearer_targets() {
    let source = guarded(ON_HOPPER) + "\nextern \"C\" void launch(int *p) { k<<<1, 1>>>(p); }";
    let project = Project::with_library("# no archs", &[("k.cu", &source)]).with("CUDAARCHS", "80-real;90-real");
    project.build();
    assert_eq!(crate::tools::images(&project.archive()), ["sm_80.cubin", "sm_90a.cubin"]);
}
