package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A float8 is an 8-bit floating type. It converts through float16: with the two
// mantissas lined up, its bits are a float16 of its value divided by scale.
type float8 struct {
	mantissa       int
	largest, scale float32
}

func floatConstant(value float32) operand.Mem { return constant(math.Float32bits(value)) }

// shift lines the mantissa up with a float16's.
func (f float8) shift() operand.Constant { return operand.Imm(uint64(10 - f.mantissa)) }

// codec does 16 elements a turn, in AVX2.
func (f float8) codec(level) codec {
	return codec{turn: 16, unit: 16, widen: f.widener(), narrow: inPairs(f.narrower())}
}

func (f float8) widener() func(operand.Mem) []reg.VecVirtual {
	spare, lastPlace, scale := constant(0x40004000), constant(0x00800080), floatConstant(f.scale)
	return func(m operand.Mem) []reg.VecVirtual {
		low, high := build.YMM(), build.YMM()
		build.VPMOVSXBW(m, high)
		build.VPSLLW(f.shift(), high, high)
		if f.scale != 1 {
			// The float16 has an exponent bit to spare, now a copy of the sign. It must
			// be set only in a NaN, whose bits are all ones and so carry into it.
			build.VPADDW(lastPlace, high, low)
			build.VPXOR(high, low, low)
			build.VPAND(spare, low, low)
			build.VPOR(spare, high, high)
			build.VPXOR(spare, high, high)
			build.VPOR(low, high, high)
		}
		build.VCVTPH2PS(high.AsX(), low)
		build.VEXTRACTF128(operand.Imm(1), high, high.AsX())
		build.VCVTPH2PS(high.AsX(), high)
		if f.scale != 1 {
			build.VMULPS(scale, low, low)
			build.VMULPS(scale, high, high)
		}
		return []reg.VecVirtual{low, high}
	}
}

func (f float8) narrower() func(low, high reg.VecVirtual) {
	magnitude, exponent, signs := constant(0x7fffffff), constant(0x7f800000), constant(0x80808080)
	largest, unscale := floatConstant(f.largest), floatConstant(1/f.scale)
	leastNormal, dropped := floatConstant(f.scale/(1<<14)), floatConstant(float32(int(1)<<(23-f.mantissa)))
	return func(low, high reg.VecVirtual) {
		var signed []reg.Register
		for _, x := range []reg.VecVirtual{low, high} {
			half, grain := build.XMM(), build.YMM()
			build.VCVTPS2PH(operand.Imm(nearestEven), x, half)
			signed = append(signed, half)
			build.VANDPS(magnitude, x, x)
			build.VMOVUPS(largest, grain)
			build.VMINPS(x, grain, x) // saturates, and keeps a NaN
			// Adding the power of two whose last place is the result's rounds x.
			build.VANDPS(exponent, x, grain)
			build.VMAXPS(leastNormal, grain, grain)
			build.VMULPS(dropped, grain, grain)
			build.VADDPS(grain, x, x)
			build.VSUBPS(grain, x, x)
			if f.scale != 1 {
				build.VMULPS(unscale, x, x)
			}
			build.VCVTPS2PH(operand.Imm(nearestEven), x, x.AsX())
			build.VPSRLW(f.shift(), x.AsX(), x.AsX())
		}
		build.VPACKSSWB(high.AsX(), low.AsX(), low.AsX()) // a NaN that is too wide becomes 0x7f
		build.VPACKSSWB(signed[1], signed[0], signed[0])
		build.VPAND(signs, signed[0], signed[0])
		build.VPOR(signed[0], low.AsX(), low.AsX())
	}
}
