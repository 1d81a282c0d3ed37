//! Lists of architectures, and which image each GPU gets.

use cuda_image::FallbackStrategy::*;
use cuda_image::*;

/// Images written as `sm_80`, `compute_80` or, with an ISA version, `compute_80@9.5`.
fn images(text: &str) -> Vec<Image> {
    let image = |word: &str| {
        let (arch, version) = word.split_once('@').unwrap_or((word, "8.0"));
        let kind = if word.starts_with("sm_") { EntryKind::Sass } else { EntryKind::Ptx };
        Image::new(kind, arch.parse().unwrap(), version.parse().unwrap())
    };
    text.split_whitespace().map(image).collect()
}

fn device(gpu: &str, driver: &str) -> Device {
    Device::new(gpu.parse::<Arch>().unwrap().capability(), driver.parse().unwrap())
}

#[test]
fn ranking() {
    let default = PreferCompatibleBinary;
    let table = [
        // What an H200 with a CUDA 13.0 driver chose.
        ("sm_90 sm_90a", "9.0", default, "sm_90a sm_90"),
        ("sm_90a sm_90", "9.0", default, "sm_90a sm_90"),
        ("compute_90 sm_90", "9.0", default, "sm_90 compute_90"),
        ("compute_90a sm_90", "9.0", PreferPtx, "sm_90 compute_90a"),
        ("compute_80 compute_90", "9.0", default, "compute_90 compute_80"),
        ("compute_90 compute_90a", "9.0", default, "compute_90a compute_90"),
        ("sm_80 compute_80", "9.0", default, "compute_80"),
        ("compute_80 compute_100", "9.0", default, "compute_80"),
        ("sm_80", "9.0", default, ""),
        ("compute_100", "9.0", default, ""),
        ("compute_90@9.5", "9.0", default, ""),
        ("sm_90 compute_90", "9.0", PtxOnly, "compute_90"),
        ("compute_90", "9.0", BinaryOnly, ""),
        // NVIDIA's documented rules.
        ("sm_80 sm_86 compute_80", "8.9", default, "sm_86 sm_80 compute_80"),
        ("sm_80 sm_86 compute_80", "8.9", PreferPtx, "compute_80 sm_86 sm_80"),
        ("sm_80 sm_86 compute_80", "8.0", PreferPtx, "sm_80 compute_80"),
        ("sm_80 compute_80", "12.0", default, "compute_80"),
        ("sm_90a compute_90a", "10.0", default, ""),
        ("sm_100 sm_100f sm_100a", "10.0", default, "sm_100a sm_100f sm_100"),
        ("sm_100 sm_100f sm_100a compute_100f", "10.3", default, "sm_100f sm_100 compute_100f"),
        ("sm_103f compute_103f", "10.0", default, ""),
        ("sm_103f", "10.7", default, "sm_103f"),
        ("sm_100f compute_100f", "12.0", default, ""),
        ("sm_120a sm_120f compute_120a", "12.1", default, "sm_120f"),
        ("sm_101 compute_101f compute_101a", "10.3", default, ""),
        ("compute_100f compute_101f compute_101a", "11.0", default, "compute_101a compute_101f"),
        ("sm_100f compute_100f", "10.1", default, ""),
        ("sm_80 compute_80", "8.7", default, "compute_80 sm_80"),
        ("sm_87 compute_80", "8.7", default, "sm_87 compute_80"),
        ("sm_87 sm_80", "8.9", default, "sm_80 sm_87"),
    ];
    for (bundled, gpu, strategy, expected) in table {
        let all = images(bundled);
        let selection = select(&all, device(gpu, "13.0"), strategy);
        let ranked: Vec<_> = selection.ranked.iter().map(|&index| all[index]).collect();
        assert_eq!(ranked, images(expected), "{bundled} on {gpu} with {strategy:?}");
        assert_eq!(selection.ranked.len() + selection.refused.len(), all.len());
    }
}

#[test]
fn refusals_have_reasons() {
    let all = images("sm_120 sm_80 sm_90a compute_100f compute_80@9.1 sm_110");
    let reasons: Vec<_> = select(&all, device("11.0", "13.0"), PtxOnly).refused.iter().map(|r| r.1).collect();
    let newer = Refusal::NewerDriver(Version::new(13, 1));
    use Refusal::*;
    assert_eq!(reasons, [NewerGpu, OtherGeneration, OtherModel, OtherFamily, newer, Strategy(PtxOnly)]);
}

#[test]
fn drivers_limit_ptx_by_minor_and_cubins_by_major() {
    let loads = |image: Image, driver| !select(&[image], device("9.0", driver), PreferPtx).ranked.is_empty();
    for (isa, last_refused, first_accepted) in [
        ("7.8", "11.7", "11.8"),
        ("8.5", "12.4", "12.5"),
        ("8.6", "12.6", "12.7"),
        ("8.8", "12.8", "12.9"),
        ("9.0", "12.9", "13.0"),
    ] {
        let ptx = images(&format!("compute_90@{isa}"))[0];
        assert!(!loads(ptx, last_refused) && loads(ptx, first_accepted), "{isa}");
    }
    let cubin = images("sm_90")[0].built_by(Some(Version::new(13, 5)));
    assert!(loads(cubin, "13.0") && !loads(cubin, "12.9"));
}

fn resolve(text: &str, tegra: bool) -> String {
    let list: ArchList = text.parse().unwrap();
    let targets = list.resolve(tegra, |_| Ok::<_, ()>(vec!["86".parse().unwrap()])).unwrap();
    let names = targets.cubins.iter().map(Arch::to_string).chain(targets.ptx.iter().map(|arch| arch.virtual_name()));
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn lists() {
    for same in ["86", "8.6", "sm_86", "SM_86", " 8.6+PTX\r\n", "8.6+ptx", "\"86;\"", "86-real,86-virtual", "Native"] {
        assert_eq!(resolve(same, false), "sm_86 compute_86", "{same}");
    }
    for (list, expected) in [
        ("80,90,120", "sm_80 sm_90 sm_120 compute_90 compute_120"),
        ("8.9;12.0", "sm_89 sm_120 compute_89 compute_120"),
        ("75 80 90 100 110 120", "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120 compute_120"),
        ("80;90a", "sm_80 sm_90a compute_80"),
        ("120A 100f", "sm_100f sm_120a"),
        ("80-real;90", "sm_80 sm_90"),
        ("compute_80", "compute_80"),
        ("Ampere;Hopper", "sm_80 sm_86 sm_90 compute_90"),
        ("ampere+PTX 9.0a", "sm_80 sm_86 sm_90a compute_86"),
    ] {
        assert_eq!(resolve(list, false), expected, "{list}");
    }
    assert_eq!(resolve("80;90", true), "sm_80 sm_90 compute_80 compute_90");
    for (bad, why) in [
        ("86a", "starts at sm_90"),
        ("90f", "starts at sm_100"),
        ("8,6", "`8`"),
        ("12", "`12`"),
        (";", "empty"),
        ("8.60", "`8.60`"),
    ] {
        let error = bad.parse::<ArchList>().unwrap_err().to_string();
        assert!(error.contains(why), "{bad}: {error}");
    }
}
