export declare function powerOfTen(exponent: i32): f64;
/** Prints a double at an address, and returns the address after it. */
export declare function printDouble(at: usize, value: f64): usize;
