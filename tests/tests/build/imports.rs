//! Types that are imported into `include_fatbin!` never get an invalid value, and the sound uses of them compile.

use crate::cargo::on_this_checkout;
use crate::driver;
use crate::project::Project;
use cuda_tests::assert_has;

const KERNELS: &str = "
    enum Mode { Add = 1, Mul = 2 };
    enum Level { Off, Low, High };
    struct Cfg { const float *p; };
    struct Switch { bool on; const float *p; };
    struct Modes { Mode modes[2]; };
    struct Levels { Level levels[2]; Switch s; };
    __device__ Cfg cfg;
    __device__ Mode mode;
    __device__ Switch both;
    __global__ void k(Modes m, Levels l) {}";

const PRELUDE: &str = "#![forbid(unsafe_code)]
    #[repr(u32)] #[derive(Clone, Copy, PartialEq, Debug)] pub enum Mode { Add = 1, Mul = 2 }
    #[repr(u32)] #[derive(Clone, Copy, PartialEq, Debug)] pub enum Level { Off, Low, High }
    #[repr(C)] #[derive(Clone, Copy, Debug)] pub struct Cfg { p: &'static f32 }
    #[repr(transparent)] #[derive(Clone, Copy, PartialEq, Debug, cuda_rt::Layout)] pub struct Address(u64);
    #[repr(C)] #[derive(Clone, Copy, PartialEq, Debug)] pub struct Switch { on: bool, p: Address }
    cuda_rt::include_fatbin!(mod k { use super::{Cfg, Level, Mode, Switch}; });
";

const SOUND: &str = r#"
    #[link(name = "cuda")]
    unsafe extern "C" {
        safe fn fake_record();
        safe fn fake_set_variable_size(size: usize);
    }
    fn main() -> cuda_rt::Result<()> {
        fake_record();
        let ctx = cuda_rt::context(0)?;
        let (stream, module) = (ctx.default_stream(), k::BUNDLE.load(&ctx)?);
        stream.clone_htod(&[k::Modes { modes: [Mode::Add, Mode::Mul] }])?;
        stream.alloc_zeros::<k::Levels>(1)?;
        println!("{:?}", k::Levels::default());

        fake_set_variable_size(4);
        k::mode::get(&ctx)?.write(&stream, &Mode::Mul)?;
        println!("{:?}", k::mode::get(&ctx)?.read(&stream));
        fake_set_variable_size(8);
        println!("{:?}", k::cfg::get(&ctx)?.read(&stream));
        fake_set_variable_size(16);
        for on in [1, 2] {
            module.global::<[u64; 2]>("both")?.write(&stream, &[on, 9])?;
            println!("{:?}", k::both::get(&ctx)?.read(&stream));
        }
        Ok(())
    }"#;

#[test]
fn no_zeros_and_no_device_bytes_become_an_invalid_value() {
    let manifest = format!("{}[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '90'", on_this_checkout());
    let project = driver::fake(&Project::package("imports", &manifest, &[("k.cu", KERNELS)]));
    let project = project.with("LIBRARY_PATH", project.variable("LD_LIBRARY_PATH"));
    project.write("src/bin/sound.rs", PRELUDE.replace("forbid", "allow") + SOUND);
    project.write("src/bin/forbidding.rs", format!("{PRELUDE}fn main() {{ k::Levels::default(); }}"));
    project.write("src/bin/zeroed.rs", format!("{PRELUDE}fn main() {{ k::Modes::default(); }}"));
    project.write("src/bin/optional.rs", PRELUDE.replace("&'static f32", "Option<&'static f32>") + "fn main() {}");

    project.expect("build --bin forbidding", true);
    assert_has(
        &project.expect("run --bin sound", true),
        &[
            "Levels { levels: [Off, Off], s: Switch { on: false, p: Address(0) } }",
            "Err(the variable `mode` cannot be read, as its bytes may be no valid `Mode`",
            "Err(the variable `cfg` cannot be read, as its bytes may be no valid `Cfg`",
            "Ok(Switch { on: true, p: Address(9) })",
            "Err(the variable `both` holds 2 in the `bool` at byte 0",
        ],
    );
    assert_has(&project.expect("build --bin zeroed", false), &["E0080", "Modes"]);
    project.expect("check --bin optional", true);
}
