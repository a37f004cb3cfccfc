
?
x0Placeholder*
dtype0*
shape:
=
y	MaxPool3Dx0*
ksize

*
paddingVALID"è