//! What a release has prepared still builds with no toolkit. The fixtures are never regenerated.

use crate::project::Project;
use cuda_image::__private::find_kernel;
use cuda_tests::assert_has;

fn is_the_prepared_one(project: &Project) -> bool {
    project.fatbin() == std::fs::read(project.path("cuda-prepared/k.fatbin")).unwrap()
}

/// The handle of the kernel that `Bundle::kernel` finds under `name`.
fn handle_called(project: &Project, name: &str) -> String {
    let kernels = project.manifest().kernels;
    let index = find_kernel(kernels.iter().map(|kernel| &kernel.info), name, "the bundle").unwrap();
    kernels[index].path.join("::")
}

#[test]
fn format_1_still_opens() {
    let project = Project::of_fixture("format-1").without_toolkit();
    assert_eq!(project.build().warnings(), "");
    let manifest = project.manifest();
    assert!(project.fatbin() == std::fs::read(project.path("cuda-prepared/k.fatbin")).unwrap());
    assert_eq!(project.handles(), ["hopper(*const [F16; 4])", "twice(*mut f32, ops::Params)"]);
    assert_eq!(format!("{:?}", manifest.kernels[0].info.archs()), "[sm_90]");
    assert_eq!((manifest.kernels[1].resources.len(), manifest.variables[0].ty.to_string().as_str()), (2, "[f32; 2]"));
    assert_eq!(
        Vec::from_iter(manifest.types.iter().map(|ty| (ty.path.join("::"), ty.size))),
        [("ops::Mode".into(), 1), ("ops::Params".into(), 16)]
    );
    assert_eq!(handle_called(&project, "twice"), "twice");
}

#[test]
fn format_2_still_opens() {
    let project = Project::of_fixture("format-2").without_toolkit();
    assert_eq!(project.build().warnings(), "");
    assert!(is_the_prepared_one(&project) && project.manifest().fixed_blocks);
    assert_eq!(project.handles(), ["fixed(*mut i32)", "k(Cam, *mut i128, Fä)"]);
    assert_eq!(project.inside("Cam_unnamed_type_1_"), "x: i32 at 0");

    project.write("inc/new.h", "");
    project.fails(&["inc/new.h has come or gone"]);
}

#[test]
fn format_2_keeps_the_names_of_instances_and_their_comments() {
    let project = Project::of_fixture("format-2-names").without_toolkit();
    assert_eq!(project.build().warnings(), "");
    assert!(is_the_prepared_one(&project));
    for (name, handle) in [("gemm", "gemm"), ("run<Gemm>", "gemm"), ("fill<Index, 2>", "fill_u32_2")] {
        assert_eq!(handle_called(&project, name), handle);
    }
    let note = project.manifest().kernels.remove(0).source.unwrap();
    assert_eq!(format!("{}:{} {}", note.file, note.line, note.comment), "k.cu:12 Writes `N`.");
}

#[test]
fn format_1_is_matched_by_its_own_reading_of_the_flags() {
    let project = Project::of_fixture("format-1-cases/spelled-flags");
    let skipped = project.with("NVCC_APPEND_FLAGS", "-arch=sm_90");
    for project in [&project, &skipped] {
        project.without_toolkit().build();
        assert!(is_the_prepared_one(project));
    }
    assert_eq!(project.build().steps, [].into());
}

#[test]
fn a_bundle_that_may_hold_a_fault_is_compiled_again_or_else_used_with_a_warning() {
    for (case, variable, doubt) in [
        ("comma-defines", None, "one -D defines several macros"),
        ("same-folder-names", None, "two folders outside the crate have the same name"),
        ("unnamed-types", None, "two types have the same name, or none"),
        ("default-archs", Some("CUDA_COMPUTE_CAP"), "lacks some of what CUDA_COMPUTE_CAP stands for: sm_90a"),
        ("default-archs", Some("CUDAARCHS"), "lacks some of what CUDAARCHS stands for: sm_90, compute_90"),
        ("two-doubts", Some("CUDA_COMPUTE_CAP"), ", and is in format 1, which may be wrong where one -D"),
    ] {
        let project = Project::of_fixture(&format!("format-1-cases/{case}"));
        let project = variable.map_or(project.clone(), |variable| project.with(variable, "90"));
        for unable in [project.without_toolkit(), project.with("NVCC_CCBIN", "nowhere++")] {
            assert_has(&unable.build().warnings(), &["the prepared bundle `k`", doubt, "it is used"]);
            assert!(is_the_prepared_one(&project), "{case}");
        }
        assert_has(&project.check_prepared().success().warnings(), &[doubt]);

        let outcome = project.build();
        assert!(outcome.warnings().is_empty() && !outcome.ran("compile").is_empty(), "{case}");
    }
}
