//! What a bundle hands out by name: kernels with erased pointers, cudarc's functions, and its PTX.

use crate::fake::Fake;
use cuda_rt::{ConstPtr, ErrorKind, MutPtr, Result, Void};
use cuda_tests::{assert_error, assert_has, counter, linked_at_load, linked_ptx, local_counter, older, tiles, unfit};

#[test]
fn an_erased_pointer_keeps_its_mutability() -> Result<()> {
    let fake = Fake::start();
    let bundle = older::BUNDLE;
    bundle.kernel::<(usize, f32, ConstPtr<Void>, MutPtr<Void>)>(&fake.ctx, "saxpy")?;
    let constant_output = bundle.kernel::<(usize, f32, ConstPtr<Void>, ConstPtr<Void>)>(&fake.ctx, "saxpy");
    assert_error(constant_output, ErrorKind::Signature, &["*const void, *const void"]);
    let pointer_for_a_number = bundle.kernel::<(MutPtr<Void>, f32, ConstPtr<Void>, MutPtr<Void>)>(&fake.ctx, "saxpy");
    assert_error(pointer_for_a_number, ErrorKind::Signature, &["takes (usize"]);
    Ok(())
}

#[test]
fn variables_are_never_loaded_twice() -> Result<()> {
    let fake = Fake::start();
    for bundle in [counter::BUNDLE, local_counter::BUNDLE] {
        bundle.load(&fake.ctx)?;
        assert_error(bundle.cudarc_function(&fake.ctx, "next"), ErrorKind::Conflict, &["its own variables"]);
    }
    Ok(())
}

#[test]
fn cudarcs_module_lasts_as_long_as_its_context_and_does_not_keep_it() -> Result<()> {
    let fake = Fake::start();
    let function = || counter::BUNDLE.cudarc_function(&fake.ctx, "next");
    assert_eq!(fake.calls(function), ["load for cudarc"]);
    cuda_rt::context(0)?;
    assert_eq!(fake.calls(function), [""; 0]);
    fake.see_the_context_end();
    Ok(())
}

#[test]
fn the_ptx_is_one_whole_program() -> Result<()> {
    let ptx = tiles::BUNDLE.ptx()?;
    assert_has(ptx, &[".target sm_80", ".entry swap_portable"]);
    assert!(!ptx.contains('\0') && std::ptr::eq(ptx, tiles::BUNDLE.ptx()?));
    assert_has(linked_ptx::BUNDLE.ptx()?, &[".entry "]);
    assert_error(linked_at_load::BUNDLE.ptx(), ErrorKind::NoImage, &["must still be linked", "`lto`"]);
    assert_error(unfit::BUNDLE.ptx(), ErrorKind::NoImage, &["has no PTX", "`80-virtual`"]);
    Ok(())
}
