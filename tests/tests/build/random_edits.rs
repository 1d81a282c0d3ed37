//! A differential test: after each random edit, a cached build equals an uncached one, and Cargo and a prepared bundle
//! notice whatever mattered.

use crate::cargo::on_this_checkout;
use crate::launcher::Redis;
use crate::project::Project;
use cuda_tests::random::Random;
use std::fs;
use std::os::unix::fs::symlink;

const EDITS: usize = 8;
/// Every folder that a header may be in. The crate root holds the target folder, and the last two are outside it.
const FOLDERS: [&str; 7] = ["k", "a", "b", "linked", ".", "../by-cpath", "../by-script"];
const HEADERS: [&str; 5] = ["n.h", "once.h", "twin.h", "maybe.h", "sub/deep.h"];

/// Each macro that a header or a flag may define ends up in the kernel.
const SOURCE: &str = r#"#define HAS(x) __has_include(x)
#define DEEP "sub/deep.h"
#include "n.h"
#include <once.h>
#include <twin.h>
#if HAS("maybe.h")
#define MAYBE 1
#endif
#if __has_include(DEEP)
#include DEEP
#endif
#define TEXT(...) #__VA_ARGS__
#define VALUES(...) TEXT(__VA_ARGS__)
extern "C" __global__ void k(float *p, int i) { *p = VALUES(n once twin deep MAYBE FLAG OPTION HOST)[i] / p[1]; }
"#;

/// Writes the bundle's bytes to standard output.
const MAIN: &str = "fn main() {
    std::io::Write::write_all(&mut std::io::stdout(), cuda_rt::include_fatbin!(\"k\").fatbin().unwrap().as_bytes()).unwrap();
}";

/// Who must notice an edit that changes the result.
#[derive(PartialEq, Debug)]
enum Reach {
    /// It is to the crate's own files or options.
    Crate,
    /// It is to a file or a documented variable of the machine's.
    Machine,
    /// It is to a variable that only a script around the compiler reads, so Cargo cannot know.
    Undocumented,
}

struct World {
    project: Project,
    random: Random,
}

impl World {
    fn new(random: Random) -> Self {
        let files =
            [("src/main.rs", MAIN), ("k/k.cu", SOURCE), ("opts", ""), ("host-opts", ""), ("target/CACHEDIR.TAG", "")];
        let project = Project::package("edited", "", &files);
        // The last folder in the search always has each header.
        for header in ["n.h", "once.h", "twin.h"] {
            project.write(format!("last/{header}"), "#pragma once\n");
        }
        symlink("a", project.path("linked")).unwrap();
        let compiler = project.script("bin/g++", "exec /usr/bin/g++ $SCRIPT_FLAGS \"$@\"");
        let project = project.with("NVCC_CCBIN", compiler);
        let mut world = Self { project, random };
        for folder in ["a", "b", "../by-cpath", "../by-script"] {
            fs::create_dir_all(world.project.path(folder)).unwrap();
        }
        world.declare();
        world
    }

    fn declare(&mut self) -> String {
        let includes = self.random.pick(&["'a', 'b'", "'b', 'a'", "'linked', 'b'", "'.', 'a'", "'missing', 'k'"]);
        let flag = self.random.pick(&["-DFLAG=1", "-DFLAG=2,twin=0", "--use_fast_math", "-Xcompiler=-Ib"]);
        let keys = format!(
            "include = [{includes}]\nflags = ['{flag}', '-optf=opts', '-Xcompiler=@host-opts,-idirafter,last', '-w']"
        );
        let package = format!("[package]\nname = 'edited'\nedition = '2024'\n[workspace]\n{}", on_this_checkout());
        self.project.write(
            "Cargo.toml",
            format!("{package}[package.metadata.cuda.k]\nfile = 'k/k.cu'\narchs = '80-real'\n{keys}"),
        );
        keys
    }

    /// Makes one edit, and describes it.
    fn edit(&mut self) -> (Reach, String) {
        let folder = self.random.pick(&FOLDERS);
        let header = self.random.pick(&HEADERS);
        let path = self.project.path(folder).join(header);
        let reach = if folder.starts_with("..") { Reach::Machine } else { Reach::Crate };
        let number = self.random.below(100);
        match self.random.below(12) {
            0..4 => {
                let name = path.file_stem().unwrap().display();
                let _ = fs::remove_file(&path);
                self.project.write(&path, format!("#pragma once\n#undef {name}\n#define {name} {number}\n"));
                (reach, format!("write {folder}/{header}"))
            }
            4 => {
                let present =
                    HEADERS.iter().filter(|header| fs::remove_file(self.project.path(folder).join(header)).is_ok());
                (reach, format!("remove {:?} in {folder}", Vec::from_iter(present)))
            }
            5 => {
                let target = self.project.path("last").join(self.random.pick(&HEADERS[..3]));
                let _ = fs::remove_file(&path);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                symlink(&target, &path).unwrap();
                (reach, format!("link {folder}/{header} to {}", target.display()))
            }
            6 => {
                let target = self.random.pick(&["a", "b", "k"]);
                fs::remove_file(self.project.path("linked")).unwrap();
                symlink(target, self.project.path("linked")).unwrap();
                (Reach::Crate, format!("link the folder to {target}"))
            }
            7 => (Reach::Crate, self.declare()),
            8 => {
                let (file, option) =
                    self.random.pick(&[("opts", "-DOPTION="), ("host-opts", "-DHOST="), ("host-opts", "-Ib -DHOST=")]);
                self.project.write(file, format!("{option}{number}"));
                (Reach::Crate, format!("write {option}{number} to {file}"))
            }
            9 | 10 => {
                let (name, value) = self.random.pick(&[
                    ("CPATH", "../by-cpath"),
                    ("CPATH", ""),
                    ("NVCC_APPEND_FLAGS", "-DOPTION=7"),
                    ("NVCC_APPEND_FLAGS", "--prec-div=false"),
                    ("PTXAS_FLAGS", "-O0"),
                ]);
                self.project = self.project.with(name, value);
                (Reach::Machine, format!("set {name}={value}"))
            }
            _ => {
                let flags = format!("-DHOST={number} -I{}", self.project.beside("by-script").display());
                self.project = self.project.with("SCRIPT_FLAGS", &flags);
                (Reach::Undocumented, format!("give the script {flags}"))
            }
        }
    }

    /// The bundle in the executable, after Cargo has done what it sees fit.
    fn through_cargo(&self) -> Vec<u8> {
        let output = self.project.cargo("run --quiet").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }
}

#[test]
#[ignore = "needs sccache and redis-server"]
fn nothing_is_stale_through_sccache() {
    let store = Redis::start();
    for random in crate::seeded(1) {
        let mut world = World::new(random);
        let machine = store.machine(&world.project);
        for _ in 0..2 * EDITS {
            println!("{}", world.edit().1);
            // With no cache of our own, every step is sccache's to answer.
            let launched = store.settings_on(&world.project.cleaned().with("CUDA_BUILD_CACHE", "off"));
            launched.build();
            assert!(launched.fatbin() == world.project.uncached(), "sccache gave a stale bundle");
        }
        assert!(
            machine.counts("cache_hits")["PTX"].as_u64() > Some(0)
                && machine.counts("cache_misses")["PTX"].as_u64() > Some(1)
        );
    }
}

#[test]
#[ignore = "slow"]
fn nothing_is_stale_after_any_edit() {
    let (mut edits, mut effective) = (0, 0);
    for random in crate::seeded(2) {
        let mut world = World::new(random);
        let mut before = world.through_cargo();
        for _ in 0..EDITS {
            // Old files let a build record its scan, which the edit then has to outdate.
            world.project.settle();
            // The prepared copy is kept aside, so that the builds below compile.
            let (prepared, aside) = (world.project.path("cuda-prepared"), world.project.beside("prepared"));
            let _ = fs::remove_dir_all(&aside);
            world.project.prepare();
            fs::rename(&prepared, &aside).unwrap();

            let (reach, edit) = world.edit();
            println!("{edit}");
            let project = &world.project;
            let now = project.uncached();
            project.build();
            assert!(project.fatbin() == now, "the cache gave a stale bundle");
            if reach == Reach::Undocumented {
                // Any edit to the manifest reruns the script, as `cargo clean` would.
                project.write("Cargo.toml", fs::read(project.path("Cargo.toml")).unwrap());
            }
            assert!(world.through_cargo() == now, "Cargo did not rerun the script");
            if reach == Reach::Crate && now != before {
                fs::rename(&aside, &prepared).unwrap();
                assert!(!project.check_prepared().succeeded, "the prepared bundle still passes");
                fs::remove_dir_all(prepared).unwrap();
            }
            edits += 1;
            effective += usize::from(now != before);
            before = now;
        }
    }
    println!("{effective} of {edits} edits changed the bundle");
    assert!(4 * effective >= edits);
}
