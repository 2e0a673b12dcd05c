"""The recipes for 256-bit vectors, in the notation of `scalar`."""

from typing import Final

from cnp.backends.encoder.scalar import FLOAT_ARITHMETIC

VECTOR: Final = {
    "mov": "vmovaps dst, a",
    "const_imm": "<0> vxorps dst.x, dst.x, dst.x | <-1> vpcmpeqd dst, dst, dst |"
    "<s64> vpbroadcast{i} dst, [=imm]",
    "load_imm": "<s32> vmovups dst, {address}",
    "store_imm": "<s32> vmovups {address}, c",
    "storewhere": "vmaskmovps [a], b, c",
    "setlane": "@splat u, b; vpblendd dst, a, u, {lane_mask}",
    "hmin:min hmax:max": "vperm2f128 w, a, a, 1; @{0} z, a, w; vpshufd w, z, 0x4E; @{0} z, z, w;"
    "@last_{0} z, z, w; @lane_at0 dst, z",
    "hadd": "vextractf128 u.x, a, 1; {add} u.x, a.x, u.x; vpshufd v.x, u.x, 0x4E;"
    "{add} u.x, u.x, v.x; @last_add u, u, v; @lane_at0 dst, u",
}

# last_op finishes a reduction, which has a round more where there are eight lanes.
FOUR_LANES: Final = {
    "alternate": "vpblendd dst, a, b, 0xCC; vpermq dst, dst, 0xD8",
    "ziplow:0x20 ziphigh:0x31": "vperm2f128 dst, a, b, {0}; vpermq dst, dst, 0xD8",
    "reverse": "vpermq dst, a, 0x1B",
    "last_min last_max last_add": "",
}
EIGHT_LANES: Final = {
    "alternate": "vpblendd dst, a, b, 0xAA; vpshufd dst, dst, 0xD8; vpermq dst, dst, 0xD8",
    "ziplow:0x20 ziphigh:0x31": "vperm2f128 dst, a, b, {0}; vpermq dst, dst, 0xD8;"
    "vpshufd dst, dst, 0xD8",
    "reverse": "vpshufd dst, a, 0x1B; vpermq dst, dst, 0x4E",
    "last_min:min last_max:max": "vpshufd b, a, 0xB1; @{0} dst, a, b",
    "last_add": "vpshufd b.x, a.x, 0xB1; {add} dst.x, a.x, b.x",
}

# Memory that holds a narrower scalar type than the lanes do.
NARROW_INTEGERS: Final = {
    "load_to_vector_imm": "<s32> {widen} dst, {address}",
    # Each half packs its lanes' low bytes, and then the halves are joined.
    "store_to_vector_imm": "<s32> vpshufb u.y, c, [=#{low_bytes}]; vextracti128 v, u.y, 1;"
    "{join} u, u, v; {store} {address}, u",
}
NARROW_FLOATS: Final = {
    "load_to_f64x4_imm": "<s32> vcvtps2pd dst, {address}",
    "store_to_f64x4_imm": "<s32> vcvtpd2ps u, c; vmovups {address}, u",
}

FLOAT_VECTOR: Final = {
    **FLOAT_ARITHMETIC,
    "compare_cc": "vcmp{p} dst, a, b, {predicate}",
    "select_cc_to_vector": "vcmp{p} u, a, b, {predicate}; vblendv{p} dst, d, c, u",
    "lesser:min greater:max": "v{0}{p} dst, a, b",
    "splat": "vpbroadcast{i} dst, a.x",
    "lane_at0": "vmovaps dst.x, a.x",
}

F32X8: Final = {
    "lane": "vextractf128 dst.x, a, {half}; vpermilps dst.x, dst.x, {lane_in_half}",
    "conv_to_vector": "vcvttps2dq dst, a",
    "convsat_to_vector": "vcvttps2dq u, a; vcmpps v, a, [=2147483648.0], 13; vpxor u, u, v;"
    "vcmpordps dst, a, a; vpand dst, dst, u",
}

F64X4: Final = {
    "lane": "vpermpd dst, a, {lane}",
    "single": "vcvtpd2ps dst.x, a; vcvtps2pd dst, dst.x",
    # AVX2 has no such conversion: shift the significand by the exponent, then sign and saturate.
    "convsat_to_vector": "vpsllq u, a, 1; vpsrlq u, u, 53; vmovups v, [=1086]; vpsubq u, v, u;"
    "vpsllq v, a, 11; vpor v, v, [={sign}]; vpsrlvq v, v, u;"
    "vpxor w, w, w; vpcmpgtq u, u, w; vpcmpgtq w, w, a; vpxor v, v, w; vpsubq v, v, w;"
    "vpxor w, w, [={magnitude}]; vblendvpd v, w, v, u; vcmpordpd dst, a, a; vpand dst, dst, v",
}

INTEGER_VECTOR: Final = {
    "add:add sub:sub": "vp{0}{i} dst, a, b",
    "and:and or:or xor:xor": "vp{0} dst, a, b",
    "not": "vpxor dst, a, [=-1]",
    "neg": "vpxor u.x, u.x, u.x; vpsub{i} dst, u, a",
    "shl:sll shru:srl shr:sra": "vpand u, b, [={top_bit}]; vp{0}v{i} dst, a, u",
    "shl_imm:sll shru_imm:srl shr_imm:sra": "<count> vp{0}{i} dst, a, imm",
    # AVX2 has only == and signed >, so the other conditions invert those or exchange the sources.
    "compare_cc": "{compare} dst, {pair}",
    "compare_ne compare_le compare_ge compare_leu compare_geu": "{compare} dst, {pair};"
    "vpxor dst, dst, [=-1]",
    "select_cc_to_vector": "{compare} u, {pair}; vblendv{p} dst, {choices}, u",
    "select_ne_to_vector_imm": "<0> vpxor u.x, u.x, u.x; vpcmpeq{i} u, a, u;"
    "vblendv{p} dst, c, d, u",
    "select_lt_to_vector_imm": "<0> vblendv{p} dst, d, c, a",
    "splat": "vmov{i} dst.x, a.{bits}; vpbroadcast{i} dst, dst.x",
    "lane_at0": "vmov{i} dst.{bits}, a.x",
    "lane": "vextracti128 u.x, a, {half}; vpextr{i} dst.{bits}, u.x, {lane_in_half}",
    "signs": "vmovmsk{p} dst.32, a",
}

I32X8: Final = {
    "mul:mull min:mins max:maxs": "vp{0}d dst, a, b",
    "mulh:muldq mulhu:muludq": "vpsrlq u, a, 32; vpsrlq v, b, 32; vp{0} u, u, v; vp{0} v, a, b;"
    "vpsrlq v, v, 32; vpblendd dst, v, u, 0xAA",
    "add8:addb sub8:subb min8:minsb max8:maxsb minu8:minub maxu8:maxub eq8:cmpeqb gt8:cmpgtb "
    "add16:addw sub16:subw min16:minsw max16:maxsw minu16:minuw maxu16:maxuw eq16:cmpeqw "
    "gt16:cmpgtw mul16:mullw mulhu16:mulhuw": "vp{0} dst, a, b",
    "adds8:addsb subs8:subsb addsu8:addusb subsu8:subusb "
    "adds16:addsw subs16:subsw addsu16:addusw subsu16:subusw": "vp{0} dst, a, b",
    "widen8": "vpshufb dst, a, [=#0080018004800580088009800C800D80]",
    "narrow8": "vpshufb dst, a, [=#0002808004068080080A80800C0E8080]",
    "abs": "vpabsd dst, a",
    "conv_to_vector": "vcvtdq2ps dst, a",
}

_WITH_SIGN_FLIPPED: Final = "vpxor v.x, v.x, v.x; vpcmpgtq v, v, a; vpxor dst, a, v;"
I64X4: Final = {
    "mul": "vpsrlq u, a, 32; vpmuludq u, u, b; vpsrlq v, b, 32; vpmuludq v, v, a; vpaddq u, u, v;"
    "vpsllq u, u, 32; vpmuludq dst, a, b; vpaddq dst, dst, u",
    "min": "vpcmpgtq u, a, b; vblendvpd dst, a, b, u",
    "max": "vpcmpgtq u, a, b; vblendvpd dst, b, a, u",
    "abs": "@neg u, a; vblendvpd dst, a, u, a",
    "shr": "vpand u, b, [=63];" + _WITH_SIGN_FLIPPED + "vpsrlvq dst, dst, u; vpxor dst, dst, v",
    "shr_imm": "<count>" + _WITH_SIGN_FLIPPED + "vpsrlq dst, dst, imm; vpxor dst, dst, v",
    # Each half becomes the significand of a double (2**52 and 2**84), and their sum rounds once.
    "conv_to_vector": "vpblendd u, a, [=0x4330000000000000], 0xAA; vpsrlq dst, a, 32;"
    "vpxor dst, dst, [=0x4530000080000000]; vsubpd dst, dst, [=0x4530000080100000];"
    "vaddpd dst, dst, u",
}
