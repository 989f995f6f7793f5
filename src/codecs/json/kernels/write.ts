// A run prints `count` values from VALUES into TEXT, and gives the address after the text. Each is followed by a
// comma, or by `],[` after `rowLeft` values and then after each `rowLength`.
import { CLOSE_LIST, COMMA, OPEN_LIST } from "../ascii";
import { printFloat32 } from "./print-float32";
import { printFloat64 } from "./print-float64";
import { printSign, printSize } from "./print-integer";
import { TEXT, VALUES } from "./windows";

function writeRun<T>(count: usize, rowLeft: i32, rowLength: i32, width: usize, signed: bool): usize {
  const end = VALUES + count * width;
  const spareBits = u64(64 - 8 * width);
  let at = TEXT;
  for (let from = VALUES; from < end; from += width) {
    if (isInteger<T>()) {
      const raised = load<u64>(from) << spareBits;
      const sign = (i64(raised) >> 63) & -i64(signed);
      const size = (((raised ^ sign) >> spareBits) - sign) as u64;
      at = printSize(printSign(at, sign !== 0), size);
    } else if (sizeof<T>() === 4) at = printFloat32(at, load<u32>(from));
    else at = printFloat64(at, load<f64>(from));
    if (--rowLeft !== 0) store<u8>(at++, COMMA);
    else {
      store<u32>(at, CLOSE_LIST | (COMMA << 8) | (OPEN_LIST << 16));
      at += 3;
      rowLeft = rowLength;
    }
  }
  return at;
}

export function writeFloat32(count: usize, rowLeft: i32, rowLength: i32): usize {
  return writeRun<f32>(count, rowLeft, rowLength, 4, true);
}

export function writeFloat64(count: usize, rowLeft: i32, rowLength: i32): usize {
  return writeRun<f64>(count, rowLeft, rowLength, 8, true);
}

export function writeIntegers(count: usize, rowLeft: i32, rowLength: i32, width: usize, signed: bool): usize {
  return writeRun<u64>(count, rowLeft, rowLength, width, signed);
}
