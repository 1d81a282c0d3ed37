//! Links an embedded kernel with PTX that is written at run time. A file from `nvcc -dc` would do as well.

use cuda_rt::{InputOptions, LaunchConfig, Linker};

cuda_rt::include_fatbin!(mod host);

/// `activation(x) = max(x, floor)`.
fn plugin(floor: f32) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .visible .func (.param .b32 result) activation(.param .b32 x) {{
            .reg .f32 value;
            ld.param.f32 value, [x];
            max.f32 value, value, 0f{:08X};
            st.param.f32 [result], value;
            ret;
        }}",
        floor.to_bits()
    )
}

fn main() -> cuda_rt::Result<()> {
    let ctx = cuda_rt::context(0)?;
    let mut linker = Linker::new(&ctx)?;
    linker.add_bundle(host::BUNDLE)?.add_bytes(plugin(0.5).as_bytes(), InputOptions::new().name("clamp"))?;
    let linked = linker.complete()?;
    let apply = host::apply::get(&linked.load()?)?;

    let stream = ctx.default_stream();
    let mut data = stream.clone_htod(&[-1.0f32, 2.0])?;
    // SAFETY: the buffer has 2 elements.
    unsafe { apply.launch(&stream, LaunchConfig::elements(2), 2, &mut data)? };

    assert_eq!(stream.clone_dtoh(&data)?, [0.5, 2.0]);
    println!("The plug-in was linked in {:?}, and is right.", linked.wall_time());
    Ok(())
}
