// Leaks 13,077 bytes in 12 blocks through the global allocator, which with --cfg bump is the program's own.
// Build it without optimisation.
use std::mem::forget;

#[cfg(bump)]
mod bump {
    use std::alloc::{GlobalAlloc, Layout};
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[repr(align(64))]
    struct Memory([u8; 1 << 20]);
    static mut MEMORY: Memory = Memory([0; 1 << 20]);
    static USED: AtomicUsize = AtomicUsize::new(0);
    struct Bump;

    unsafe impl GlobalAlloc for Bump {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let offset = USED.fetch_add((layout.size() + 63) & !63, Ordering::Relaxed);
            (std::ptr::addr_of_mut!(MEMORY.0) as *mut u8).add(offset)
        }
        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    #[global_allocator]
    static ALLOCATOR: Bump = Bump;
}

#[no_mangle]
#[inline(never)]
fn leak_vectors() {
    for _ in 0..10 {
        forget(Vec::<u8>::with_capacity(1000));
        drop(vec![0u8; 500]);
    }
    let mut grown = Vec::<u8>::with_capacity(10);
    grown.reserve_exact(77);
    forget(grown);
    forget(vec![0u8; 3000]);
}

fn main() {
    leak_vectors();
}
