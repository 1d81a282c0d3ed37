//! A message names the cause, and only remedies that exist.

use crate::K;
use crate::project::Project;
use crate::tools::RELEASE;

#[test]
fn a_target_that_was_renamed() {
    if RELEASE.major >= 13 {
        Project::new("archs = '101'", &[("k.cu", K)]).fails(&["renamed sm_101 to sm_110"]);
    }
}

#[test]
fn an_instruction_that_needs_the_a_target() {
    let source = "__global__ void k() { asm volatile(\"wgmma.fence.sync.aligned;\"); }";
    Project::new("archs = '90-real'", &[("k.cu", source)]).fails(&["wgmma", "90a"]);
}

#[test]
fn an_include_folder_that_does_not_exist() {
    Project::new("include = 'inlcude'", &[("k.cu", "#include <n.h>"), ("include/n.h", "")])
        .fails(&["inlcude", "not exist"]);
}

#[test]
fn a_range_with_nothing_in_it() {
    Project::new("define-for = { '90..80' = { N = 1 } }", &[("k.cu", K)]).fails(&["90..80"]);
}

#[test]
fn an_options_file_that_names_itself() {
    let project = Project::new("", &[("k.cu", K)]);
    project.write("options", format!("--options-file {0} ", project.path("options").display()).repeat(4));
    let flags = format!("--options-file {}", project.path("options").display());
    project.with("NVCC_APPEND_FLAGS", flags).fails(&["options"]);
}

#[test]
fn only_a_package_that_nvidia_publishes_is_advised() {
    let project = Project::with_library("", &[("k.cu", K)]);
    for name in ["gomp", "nccl", "cudnn"] {
        project.declare(&format!("static = true\nlink = '{name}'"));
        let outcome = project.outcome(&mut project.build_command());
        let mut words = outcome.text.split([' ', '`', '\n', '=']);
        assert!(words.all(|word| word != format!("nvidia-{name}")), "{}", outcome.text);
    }
}
