;; What every generated program starts with. program.rs adds $f0 to $f5.
(type $cell (struct (field (mut i32))))
(type $function (func (param i32 i64 externref) (result i32)))
(type $pausing (func (param i32) (result i32)))
(import "env" "pause" (func $pause (type $pausing)))
(import "env" "box" (func $box (param i32) (result externref)))
(import "env" "unbox" (func $unbox (param externref) (result i32)))
(import "env" "raise" (func $raise (param i32)))
(import "env" "pause_and_raise" (func $pause_and_raise (param i32)))
(memory (export "memory") 1)
(global $global (export "global") (mut i32) (i32.const 7))
(global $fuel (mut i32) (i32.const 300))
(tag $tag0 (param i32))
(tag $tag1 (param i64 externref))
(table $table 8 funcref)
(elem (table $table) (i32.const 0) func $f0 $f1 $f2 $f3 $f4 $f5 $pause $identity)

(func $identity (type $pausing) (local.get 0))

;; Ends every loop and recursion.
(func $has_fuel (result i32)
  (global.set $fuel (i32.sub (global.get $fuel) (i32.const 1)))
  (i32.gt_s (global.get $fuel) (i32.const 0)))

(func $observe (param i32)
  (i32.store (i32.const 256) (i32.add (i32.mul (i32.load (i32.const 256)) (i32.const 31)) (local.get 0))))

(func $unbox_or_zero (param externref) (result i32)
  (if (result i32) (ref.is_null (local.get 0)) (then (i32.const 0)) (else (call $unbox (local.get 0)))))

(func $never_returns (param i32)
  (call $pause_and_raise (call $pause (local.get 0)))
  unreachable)

(func $three (param i32) (result i64 i32 externref)
  (i64.extend_i32_u (local.get 0))
  (call $pause (local.get 0))
  (call $box (local.get 0)))

(func $pausing_cell (param (ref $cell)) (result (ref $cell))
  (local.get 0)
  (call $observe (call $pause (struct.get $cell 0 (local.get 0)))))
