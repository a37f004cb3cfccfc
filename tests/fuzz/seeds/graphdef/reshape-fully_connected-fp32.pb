
;
x0Placeholder*
dtype0*
shape:
V
x1Const*I
value@B>"0=?O±¿˜gÚ¾å·M¿+÷?–™½Ú€t=Ñ½²ï=¾6š?*G?'Ü­¿
.
yEinsumx0x1*
equationnhwc,wc->hn"è