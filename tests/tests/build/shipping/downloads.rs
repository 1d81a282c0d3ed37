//! A build gets the pieces that it needs, once, and uses no byte that it has not checked.

use super::server::Answer;
use super::{Published, cached, edit_json, files_in};
use crate::project::Project;
use crate::tools::{images, run};
use crate::{K, driver};
use cuda_tests::assert_has;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

#[test]
fn only_the_architectures_that_are_needed_are_fetched() {
    let source = format!("{K}#if __CUDA_ARCH__ >= 900\n__global__ void hopper() {{}}\n#endif");
    let published = Published::new(Project::new("# no archs\ndefault-archs = 'native;80'", &[("k.cu", &source)]));
    let pieces = files_in(&published.author.beside("dist"));
    let sha256 = run(Command::new("sha256sum").arg(&pieces[0]));
    assert!(pieces[0].ends_with(&sha256[..64]) && !published.author.path("cuda-prepared/pieces").exists());

    let fetched = |project: Project| {
        published.server.answer(&[]);
        let outcome = project.build();
        assert_eq!((outcome.warnings().as_str(), outcome.steps.len()), ("", 0));
        let mut cubins = images(&project.fatbin_path());
        cubins.retain(|image| image.ends_with("cubin"));
        (published.server.requests().len(), cubins.join(" ").replace(".cubin", ""))
    };
    let on_gpus = |gpus| driver::fake(&published.with_toolkit()).with("FAKE_GPUS", gpus);
    assert_eq!(fetched(driver::missing(&published.user())).0, pieces.len());
    assert_eq!(fetched(on_gpus("90")), (2, "sm_80 sm_90".into()));
    assert_eq!(fetched(on_gpus("86").with("CUDA_BUILD_ARCHS", "native")), (1, "sm_80".into()));
    assert_eq!(fetched(published.with_toolkit().with("CUDA_COMPUTE_CAP", "90")), (1, "sm_90".into()));
    assert_eq!(fetched(published.with_toolkit().with("TORCH_CUDA_ARCH_LIST", "7.5 8.6")), (2, "sm_75 sm_80".into()));

    // The API stays whole, and a second checkout shares the cache.
    let user = published.user().with("CUDA_BUILD_ARCHS", "80");
    assert_eq!(fetched(user.clone()), (1, "sm_80".into()));
    let hopper = user.manifest().kernels.into_iter().find(|kernel| kernel.path == ["hopper"]).unwrap().info;
    assert!(hopper.archs().is_empty() && hopper.unbuilt_archs()[0].number() == 90);
    assert_eq!(fetched(user.cleaned()), (0, "sm_80".into()));
    assert_has(
        &user.with("CUDA_BUILD_ARCHS", "86").build().warnings(),
        &["lacks some of what CUDA_BUILD_ARCHS stands for: sm_86"],
    );
    user.with("CUDA_BUILD_ARCHS", "80-virtual;70").fails(&["asks for `80-virtual;70`"]);
}

#[test]
fn other_bytes_are_an_error_and_nothing_is_compiled_or_kept() {
    let published = Published::bundle();
    for (answer, part) in [
        (Answer::ErrorPage, "it has 21 bytes"),
        (Answer::Altered, "its hash differs"),
        (Answer::Endless, "it has more bytes"),
    ] {
        published.server.answer(&[answer]);
        let project = published.with_toolkit();
        project.fails(&["is not the file that the crate pins", &published.server.url, part]);
        assert!(cached(&project).is_empty() && !project.fatbin_path().exists());
        assert_eq!(published.server.requests().len(), 1);
    }
}

#[test]
fn a_damaged_file_in_the_cache_is_fetched_again() {
    let published = Published::bundle();
    let user = published.user();
    user.build();
    let (expected, file) = (user.fatbin(), cached(&user).remove(0));
    fs::write(&file, vec![0; expected.len()]).unwrap();
    user.build();
    assert!(user.fatbin() == expected && published.server.requests().len() == 2);
}

#[test]
fn a_passing_failure_is_tried_again_and_a_redirect_is_followed() {
    let published = Published::bundle();
    let compiled = published.author.with("CUDA_BUILD_PREPARED", "off").uncached();
    published.server.answer(&[Answer::Cut, Answer::Status(503), Answer::Stall, Answer::Redirect, Answer::File]);
    let user = published.user().with("CARGO_HTTP_TIMEOUT", "2");
    user.build();
    assert!(user.fatbin() == compiled);
    assert_has(&published.server.requests()[4], &["GET /moved/"]);
}

#[test]
fn a_piece_that_cannot_be_had_is_compiled_or_else_explained() {
    let published = Published::bundle();
    for (answer, why, attempts) in [
        (Answer::Status(404), "the server answers with 404", 1),
        (Answer::Status(500), "the server answers with 500", 2),
        (Answer::Cut, "the connection was cut", 2),
        (Answer::Stall, "the server has stalled", 2),
        (Answer::Redirect, "its redirects lead nowhere", 11),
    ] {
        published.server.answer(&[answer]);
        let user = published.user().with("CARGO_NET_RETRY", "1").with("CARGO_HTTP_TIMEOUT", "2");
        let error = user.fails(&["the prepared bundle `k` cannot be used: cannot download", why, "cannot find nvcc"]);
        assert!(cached(&user).is_empty() && !error.contains("secret"));
        assert_eq!(published.server.requests().len(), attempts, "{why}");
    }

    published.server.answer(&[Answer::Status(404)]);
    let project = published.with_toolkit();
    project.with("CUDA_BUILD_PREPARED", " Only ").fails(&["404", "CUDA_BUILD_PREPARED is `only`"]);
    project.with("CUDA_BUILD_PREPARED", "never").fails(&["set it to auto, only or off"]);
    // `script` gives the build a terminal, and its own output goes elsewhere.
    let line = format!("{} > /dev/null", env!("CARGO_BIN_EXE_compile-manifest"));
    let mut on_terminal = project.command("script");
    on_terminal
        .args(["-qec", &line, "/dev/null"])
        .env("OUT_DIR", &project.out)
        .env("TERM", "dumb")
        .env_remove("CUDA_BUILD_PROGRESS");
    let outcome = project.outcome(&mut on_terminal).success();
    assert_has(&outcome.text, &["Downloading 0.0 MB", "Compiling the bundle `k`, because", "404"]);
    assert!(!outcome.ran("compile").is_empty());
}

#[test]
fn a_full_disk_is_an_error_that_leaves_nothing() {
    let published = Published::bundle();
    let project = published.with_toolkit();
    let mut limited = project.command("bash");
    // Writes past the limit fail, as they do on a full disk.
    limited.env("OUT_DIR", &project.out).args([
        "-c",
        "trap '' XFSZ; ulimit -f 1; exec \"$0\"",
        env!("CARGO_BIN_EXE_compile-manifest"),
    ]);
    let outcome = project.outcome(&mut limited);
    assert_has(&outcome.text, &["error: cannot write", "free some space"]);
    assert!(!outcome.succeeded && cached(&project).is_empty());
    assert_eq!(project.build().steps, [].into());
}

#[test]
fn a_killed_build_leaves_nothing_that_is_used_or_that_stays() {
    let published = Published::bundle();
    published.server.answer(&[Answer::Stall, Answer::File]);
    let user = published.with_toolkit();
    let mut build = user.build_command().stdout(Stdio::null()).spawn().unwrap();
    while cached(&user).is_empty() {
        assert!(build.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    build.kill().and_then(|()| build.wait()).unwrap();
    user.build();
    assert!(matches!(&cached(&user)[..], [only] if fs::read(only).unwrap() == user.fatbin()));
}

#[test]
fn two_builds_at_once_download_once() {
    let published = Published::bundle();
    published.server.answer(&[Answer::Late]);
    let user = published.user();
    let checkouts = [user.cleaned(), user.cleaned()];
    std::thread::scope(|scope| checkouts.iter().for_each(|checkout| _ = scope.spawn(|| checkout.build())));
    assert!(checkouts[0].fatbin() == checkouts[1].fatbin() && published.server.requests().len() == 1);
}

#[test]
fn a_piece_need_not_fit_in_memory() {
    // ptxas writes out the zeros that follow a short initialiser.
    let ptx = ".version 7.0\n.target sm_80\n.address_size 64\n.visible .global .b8 table[50331648] = {1};\n.visible .entry k() { ret; }";
    let published =
        Published::new(Project::new("file = 'k.ptx'\ncompression = 'none'\narchs = '80-real'", &[("k.ptx", ptx)]));

    let user = published.user();
    let mut limited = user.command("bash");
    // The limit is on private, writable memory, in KiB.
    limited.env("OUT_DIR", &user.out).args([
        "-c",
        "ulimit -d 32768; exec \"$0\"",
        env!("CARGO_BIN_EXE_compile-manifest"),
    ]);
    user.outcome(&mut limited).success();
    assert!(user.fatbin_path().metadata().unwrap().len() > 48 << 20);
}

#[test]
fn downloads_count_toward_the_limit_and_so_do_commits_and_toolkits_that_are_long_unused() {
    let published = Published::bundle();
    let user = published.user().with("CUDA_BUILD_CACHE_SIZE", "100K");
    let cache = user.variable("CUDA_BUILD_CACHE");
    let folders =
        [("git/old-files", "40 days ago"), ("toolkits/13.0.1", "40 days ago"), ("toolkits/13.0.2", "20 days ago")];
    for (folder, last_use) in folders {
        user.write(cache.join(folder).join("file"), vec![0; 200_000]);
        run(Command::new("touch").args(["-d", last_use]).arg(cache.join(format!("{folder}.used"))));
    }
    user.write(cache.join("git/the-users-own/file"), vec![0; 200_000]);
    user.build();
    assert_eq!(folders.map(|(folder, _)| cache.join(folder).exists()), [false, false, true]);
    assert!(cache.join("git/the-users-own/file").exists() && cached(&user).len() == 1);

    let small = published.user().with("CUDA_BUILD_CACHE_SIZE", "100");
    small.build();
    assert!(cached(&small).is_empty() && small.fatbin() == user.fatbin());
}

#[test]
fn an_index_that_leads_astray_is_refused() {
    let published = Published::bundle();
    let path = published.author.configurations().remove(0);
    let intact = fs::read(&path).unwrap();
    for (pointer, value) in [
        ("/device/0/pin/sha256", serde_json::json!("../../etc/passwd")),
        ("/device/0/fatbin_sizes/0", u64::MAX.into()),
        ("/url", "file:///etc".into()),
    ] {
        edit_json(&path, |json| *json.pointer_mut(pointer).unwrap() = value);
        published.user().fails(&["the manifest is damaged"]);
        fs::write(&path, &intact).unwrap();
    }
    assert!(published.server.requests().is_empty());
}
