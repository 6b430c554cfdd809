#![no_std]
#![no_main]

#[derive(Clone, Copy)]
pub enum Shape { Empty, Circle(u32), Rectangle { width: u16, height: i64 } }

extern "C" { fn stop(kept: *const u8); }

#[inline(never)]
fn look(shape: &Shape, count: Option<u8>, name: Option<&u32>, text: &str) -> usize {
    let pair = (text.len(), -3i8);
    let (whole, other) = (*shape, Shape::Circle(9));
    unsafe { stop(core::hint::black_box((&whole, &count, &name, &text, &pair, &other)).0 as *const Shape as *const u8) };
    pair.0
}

#[no_mangle]
pub extern "C" fn main() -> i32 {
    let shape = Shape::Rectangle { width: 3, height: -4 };
    look(core::hint::black_box(&shape), Some(200), None, core::hint::black_box("text")) as i32 - 4
}
