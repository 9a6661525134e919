def test_a_loop_compiles_with_numbas_jit_disabled_and_it_stays_so_for_the_user(python):
    script = """
        import numba
        from symmfd._compile.machine import ENTRY
        from symmfd._geometry.loops.signatures import SPLIT
        print(ENTRY in SPLIT.llvm_module(), hasattr(numba.njit(lambda: 0), "py_func"))
    """
    assert python(script, NUMBA_DISABLE_JIT=1).communicate()[0].split() == ["True", "False"]
