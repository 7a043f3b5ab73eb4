;; Words for `references.wat` in a module that uses GC anyway: each is two `i31`s of 16 bits. They are
;; many times faster than digits, but a snapshot cannot hold them.

(table $halves 0 i31ref)

(func $create_words
  (call $grow_words (i32.const 1024)))

(func $grow_words (param $count i32)
  (call $check_growth (table.grow $halves (ref.i31 (i32.const 0)) (i32.shl (local.get $count) (i32.const 1)))))

(func $word (param $index i32) (result i32) (local $slot i32)
  (local.set $slot (i32.shl (local.get $index) (i32.const 1)))
  (i32.or (i31.get_u (table.get $halves (local.get $slot)))
    (i32.shl (i31.get_u (table.get $halves (i32.add (local.get $slot) (i32.const 1)))) (i32.const 16))))

(func $set_word (param $index i32) (param $value i32) (local $slot i32)
  (local.set $slot (i32.shl (local.get $index) (i32.const 1)))
  (table.set $halves (local.get $slot) (ref.i31 (i32.and (local.get $value) (i32.const 0xffff))))
  (table.set $halves (i32.add (local.get $slot) (i32.const 1)) (ref.i31 (i32.shr_u (local.get $value) (i32.const 16)))))
