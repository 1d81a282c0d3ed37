//! Programs that were written against an earlier release still build. They cover what the macros generate, which no
//! checker of APIs sees.

use crate::cargo::ROOT;
use crate::project::Project;
use std::fs;

#[test]
fn the_examples_of_release_1_build() {
    let project = Project::package("unused", "", &[]).with("CUDA_BUILD_ARCHS", "90a");
    project.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['examples/*']");
    project.copy_fixture("release-1/examples", "examples");
    let examples: Vec<_> = fs::read_dir(project.path("examples")).unwrap().map(|entry| entry.unwrap().path()).collect();
    for example in &examples {
        let manifest = fs::read_to_string(example.join("Cargo.toml.txt")).unwrap();
        project.write(example.join("Cargo.toml"), manifest.replace("../..", ROOT));
    }
    let output = project.expect("build", true);
    assert_eq!(examples.len(), 6);
    assert!(!output.contains("warning"), "{output}");
}
