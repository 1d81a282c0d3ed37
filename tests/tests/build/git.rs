//! Headers from git repositories, which are all local here.

use crate::K_OF_N;
use crate::project::Project;
use crate::tools::run;
use cuda_tests::assert_has;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// A folder that a shell would trip over.
const FOLDER: &str = "my $(inc) 'a'";

/// A crate whose kernel stores the `N` of a header in the first of a repository's two commits.
struct Case {
    project: Project,
    repository: PathBuf,
    commit: String,
}

impl Case {
    fn new() -> Self {
        let project = Project::new("", &[("k.cu", &format!("#include <n.h>\n{K_OF_N}"))]);
        let repository = project.beside("a; `b`/my-lib.git");
        let git = |args: &str| {
            let mut git = Command::new("git");
            git.current_dir(&repository).args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
            run(git.args(args.split(' '))).trim().to_owned()
        };
        project.write(repository.join(FOLDER).join("n.h"), "#define N 111\n");
        std::os::unix::fs::symlink(&project.root, repository.join("outside")).unwrap();
        for args in ["init -q", "add .", "commit -qm first"] {
            git(args);
        }
        let commit = git("rev-parse HEAD");
        project.write(repository.join(FOLDER).join("n.h"), "#define N 222\n");
        git("commit -qam second");
        let case = Self { project, repository, commit };
        case.declare(&case.commit.to_uppercase(), FOLDER);
        case
    }

    fn declare(&self, commit: &str, folder: &str) {
        let url = &self.repository;
        self.project.declare(&format!("git-include = [{{ url = {url:?}, commit = {commit:?}, folder = {folder:?} }}]"));
    }

    /// The same crate, with a git that first runs this shell code.
    fn before_git(&self, code: &str) -> Project {
        let real = run(Command::new("sh").args(["-c", "command -v git"]));
        self.project.script("bin/git", &format!("{code}\nexec {} \"$@\"", real.trim()));
        self.project.with("PATH", format!("{}:{}", self.project.beside("bin").display(), env!("PATH")))
    }
}

#[test]
fn a_commit_is_fetched_once_and_then_needs_no_repository() {
    let case = Case::new();
    // As in a hook of the user's own repository.
    let project =
        case.before_git("[[ $* == *' fetch '* ]] && echo >>\"$CRATE/../fetches\"").with("GIT_INDEX_FILE", "/none/x");
    let builds = [(); 3].map(|()| project.cleaned());
    std::thread::scope(|scope| builds.iter().for_each(|build| drop(scope.spawn(|| build.build()))));
    assert_has(&builds[2].ptx(), &[" 111;"]);
    assert_eq!(fs::read(project.beside("fetches")).unwrap().len(), 1);

    fs::remove_dir_all(&case.repository).unwrap();
    project.prepare();
    // Whoever uses the prepared bundle needs neither a toolkit nor the headers.
    project.without_toolkit().with("CUDA_BUILD_CACHE", project.beside("empty")).build();
    assert_has(&project.ptx(), &[" 111;"]);
    case.declare(&"1".repeat(40), FOLDER);
    project.without_toolkit().fails(&["the options of k.cu"]);
}

#[test]
fn a_killed_fetch_leaves_nothing_that_looks_whole() {
    let case = Case::new();
    let killed = case.before_git("[[ $* == *' cat-file '* ]] && kill -9 0");
    assert!(!killed.build_command().stdout(Stdio::null()).process_group(0).status().unwrap().success());
    // This server hands out no commit by its hash.
    let project = case.before_git("[[ $* == *--depth* ]] && exit 128");
    project.build();
    assert_has(&project.ptx(), &[" 111;"]);
    // The commit, the mark of its last use, and the lock.
    assert_eq!(fs::read_dir(project.beside("cache/git")).unwrap().count(), 3);
}

#[test]
#[ignore = "slow"]
fn the_users_settings_do_not_change_what_is_checked_out() {
    let case = Case::new();
    let project = &case.project;
    project.write("../attributes", "*.h filter=other\n");
    let settings = format!(
        "[core]\nattributesFile = {:?}\nsymlinks = false\n[filter \"other\"]\nsmudge = sed s/111/333/\n\
         [init]\ndefaultObjectFormat = sha256\n[url {:?}]\ninsteadOf = mirror:lib",
        project.beside("attributes"),
        case.repository
    );
    project.write("../gitconfig", settings);
    project
        .declare(&format!("git-include = [{{ url = 'mirror:lib', commit = {:?}, folder = {FOLDER:?} }}]", case.commit));
    let project = project.with("GIT_CONFIG_GLOBAL", project.beside("gitconfig"));
    project.with("GIT_DEFAULT_HASH", "sha256").with("GIT_QUARANTINE_PATH", project.beside("quarantine")).build();
    assert_has(&project.ptx(), &[" 111;"]);
    assert!(project.beside(&format!("cache/git/{}-files/outside", case.commit)).is_symlink());
}

#[test]
fn a_variable_names_a_local_copy() {
    let case = Case::new();
    let project = case.before_git("exit 1").with("CUDA_BUILD_GIT_MY_LIB", &case.repository);
    assert!(project.build().directives("rerun-if-env-changed").contains(&"CUDA_BUILD_GIT_MY_LIB"));
    assert_has(&project.ptx(), &[" 222;"]);
    project.with("CUDA_BUILD_GIT_MY_LIB", ".").fails(&["CUDA_BUILD_GIT_MY_LIB is `.`", "has no folder"]);

    project.write("cutlass/include/n.h", "#include <util.h>");
    project.write("cutlass/tools/util/include/util.h", "#define N 333");
    project.declare(&format!("cutlass = '{}'", case.commit));
    project.with("CUDA_BUILD_GIT_CUTLASS", "cutlass").build();
    assert_has(&project.ptx(), &[" 333;"]);
}

#[test]
fn what_cannot_be_fetched_is_named() {
    let case = Case::new();
    let commit = case.commit.as_str();
    for (commit, folder, parts) in [
        ("main", "", &["\"main\" is not a full commit hash"][..]),
        (&commit[..12], "", &["is not a full commit hash"]),
        (&"1".repeat(40), "", &["has no commit 1111"]),
        (commit, "a/../..", &["leaves the checkout"]),
        (commit, "/usr/include", &["leaves the checkout"]),
        (commit, "outside", &["is a link that leaves the checkout"]),
        (commit, "include", &["has no folder \"include\""]),
    ] {
        case.declare(commit, folder);
        case.project.fails(parts);
    }
    let with_url = |url: &str| format!("git-include = {{ url = '{url}', commit = '{}', folder = '' }}", "2".repeat(40));
    case.project.declare(&with_url("--upload-pack=false"));
    case.project.fails(&["is not the URL of a git repository"]);
    case.project.declare(&with_url("missing"));
    case.project.fails(&["cannot fetch the commit 2222", "set CUDA_BUILD_GIT_MISSING"]);
}
