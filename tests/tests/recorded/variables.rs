//! What is written to and read from a variable.

use crate::fake::Fake;
use cuda_rt::{ErrorKind, Result};
use cuda_tests::{assert_error, twin};

#[test]
fn a_written_value_lives_until_the_driver_has_read_it() -> Result<()> {
    let fake = Fake::start();
    fake.set_variable_size(64);
    let (stream, variable) = (fake.ctx.default_stream(), cuda_tests::launch::one::get(&fake.ctx)?);
    variable.write(&stream, &[7; 16])?;
    // This would take the place of a copy that was freed too soon.
    let other = std::hint::black_box(Box::new([9u32; 16]));
    assert_eq!((variable.read(&stream)?, other[0]), ([7; 16], 9));
    Ok(())
}

#[test]
fn a_bool_is_checked_wherever_it_lies() -> Result<()> {
    let fake = Fake::start();
    let (stream, module) = (fake.ctx.default_stream(), twin::BUNDLE.load(&fake.ctx)?);
    fake.set_variable_size(1);
    module.global::<u8>("flag")?.write(&stream, &2)?;
    assert_error(twin::flag::get(&module)?.read(&stream), ErrorKind::InvalidInput, &["`flag` holds 2"]);
    assert_error(module.global::<[bool; 1]>("flag")?.read(&stream), ErrorKind::InvalidInput, &["`flag` holds 2"]);

    fake.set_variable_size(16);
    let (words, sames) = (module.global::<[u32; 4]>("sames")?, twin::sames::get(&module)?);
    words.write(&stream, &[0xff01, 5, 0, 6])?;
    let mut value = sames.read(&stream)?;
    assert_eq!(value, [twin::Same { on: true, count: 5 }, twin::Same { on: false, count: 6 }]);
    words.write(&stream, &[0, 7, 3, 8])?;
    assert_error(sames.read_into(&stream, &mut value), ErrorKind::InvalidInput, &["holds 3 in the `bool` at byte 8"]);
    assert_eq!(value[0].count, 5);
    Ok(())
}
