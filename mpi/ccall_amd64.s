#include "go_asm.h"
#include "textflag.h"

GLOBL ·trampolineAddr(SB), NOPTR|RODATA, $8
DATA ·trampolineAddr(SB)/8, $trampoline<>(SB)

// trampoline follows the C calling convention and takes a *cCall. It jumps to the
// function, which then returns straight to trampoline's caller.
TEXT trampoline<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ cCall_fn(DI), AX
	MOVQ (cCall_args+8)(DI), SI
	MOVQ (cCall_args+16)(DI), DX
	MOVQ (cCall_args+24)(DI), CX
	MOVQ (cCall_args+32)(DI), R8
	MOVQ (cCall_args+40)(DI), R9
	MOVQ cCall_args(DI), DI
	JMP  AX
