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
fn format_3_still_opens() {
    let project = Project::of_fixture("format-3").without_toolkit();
    assert_eq!(project.build().warnings(), "");
    assert!(is_the_prepared_one(&project));
    assert_eq!(project.handles(), ["a(*mut f32)", "b(*mut f32)"]);
    assert_has(&project.images(), &["sm_90a cubin"]);
    assert!(matches!(&project.manifest().variables[..], [gain] if gain.name == "gain" && gain.copies.len() == 1));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn format_3_still_opens_in_pieces_and_with_a_library() {
    let project = Project::of_fixture("format-3-pieces").with_only_rust();
    let runtime = crate::tools::pip(&["nvidia-cuda-runtime==13.0.96"]).join("nvidia/cu13/lib/libcudart_static.a");
    let stored = std::fs::read(&project.configurations()[1]).unwrap();
    let stored: serde_json::Value = serde_json::from_slice(&stored).unwrap();
    let piece = stored["product"]["library"]["host"]["shipped"]["runtimes"][0]["sha256"].as_str().unwrap();
    project.write(format!("cuda-prepared/pieces/{piece}"), std::fs::read(runtime).unwrap());

    let build = project.build();
    assert_eq!((build.warnings().as_str(), project.handles()), ("", vec!["k(*mut i32)".to_owned()]));
    assert_eq!(project.images(), "sm_80 cubin, sm_90 cubin");
    assert_eq!(project.library("ops").functions[0].signature, "int release(int *p)");
    assert_eq!(project.link_and_run(&build, &crate::library::linking::printing("runtime"), &[]), "13000");
}

#[test]
fn format_2_opens_where_it_has_no_sign_of_a_fault() {
    for case in ["linked", "hopper-body-named-plain"] {
        let project = Project::of_fixture(&format!("format-2-cases/{case}"));
        assert_eq!(project.without_toolkit().build().warnings(), "");
        assert!(is_the_prepared_one(&project));
        project.check_prepared().success();
    }
}

#[test]
#[ignore = "slow"]
fn a_bundle_with_a_sign_of_a_fault_is_compiled_again_or_else_used_only_on_request() {
    for (case, variable, doubt) in [
        ("1-cases/comma-defines", None, "one -D defines several macros"),
        ("1-cases/same-folder-names", None, "two folders outside the crate have the same name"),
        ("1-cases/unnamed-types", None, "two types have the same name, or none"),
        ("1-cases/two-doubts", Some("CUDA_COMPUTE_CAP"), "is in format 1, which may be wrong where one -D"),
        ("2-cases/rdc-macro", None, "relocatable code tests `__CUDACC_RDC__`"),
        ("2-cases/hopper-body", None, "the sources have code for an `a` target"),
        ("2-cases/hopper-source", None, "a source is limited to an `a` target"),
        ("2-cases/copies", None, "several files have a copy of a header's variable"),
    ] {
        let project = Project::of_fixture(&format!("format-{case}"));
        let project = variable.map_or(project.clone(), |variable| project.with(variable, "90"));
        project.without_toolkit().fails(&["the prepared bundle `k`", doubt, "CUDA_BUILD_ACCEPT_PREPARED=1"]);
        project.with("NVCC_CCBIN", "nowhere++").fails(&["nowhere++"]);
        for unable in [project.without_toolkit(), project.with("NVCC_CCBIN", "nowhere++")] {
            assert_has(&unable.with("CUDA_BUILD_ACCEPT_PREPARED", "1").build().warnings(), &[doubt]);
            assert!(is_the_prepared_one(&project), "{case}");
        }
        let check = project.check_prepared();
        assert!(!check.succeeded && check.text.contains(doubt), "{case}: {}", check.text);

        let outcome = project.build();
        assert!(outcome.warnings().is_empty() && !outcome.ran("compile").is_empty(), "{case}");
    }
}

#[test]
fn a_bundle_that_lacks_a_target_of_the_machines_list_is_used_if_nothing_can_be_compiled() {
    for (variable, lack) in [("CUDA_COMPUTE_CAP", "sm_90a"), ("CUDAARCHS", "compute_90")] {
        let project = Project::of_fixture("format-1-cases/default-archs").with(variable, "90");
        let doubt = format!("lacks some of what {variable} stands for: {lack}");
        assert_has(&project.without_toolkit().build().warnings(), &[&doubt, "it is used"]);
        assert!(is_the_prepared_one(&project));
        assert!(!project.build().ran("compile").is_empty());
    }
}
