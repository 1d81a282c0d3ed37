//! A handle or a type of one bundle is refused by another bundle whose type only has the same name and size.

use crate::fake::Fake;
use cuda_rt::{ConstPtr, ErrorKind, Result};
use cuda_tests::{assert_error, swapped, twin};

#[test]
fn in_a_handle_a_signature_and_a_variable() -> Result<()> {
    let fake = Fake::start();
    let module = swapped::BUNDLE.load(&fake.ctx)?;
    let parts = ["the bundle `swapped`", "with other members"];
    assert_error(twin::by_value::get(&module), ErrorKind::Signature, &parts);
    assert_error(twin::nested::get(&module), ErrorKind::Signature, &parts);
    assert_error(module.kernel::<(twin::Pair,)>("by_value"), ErrorKind::Signature, &parts);
    assert_error(module.kernel::<(ConstPtr<twin::Holder>,)>("nested"), ErrorKind::Signature, &parts);
    assert_error(
        twin::level::get(&module),
        ErrorKind::Signature,
        &["`level` has another type in the bundle `swapped`"],
    );

    fake.set_variable_size(16);
    twin::same::get(&module)?;
    twin::sames::get(&module)?;
    module.kernel::<(twin::Same,)>("same")?;
    module.kernel::<(swapped::Pair,)>("by_value").map(drop)
}
