

lateNegx

watchedAbsx

groupNoOp^watched

partsUnpackx:0*	
num
:
xPlaceholder*
dtype0*
shape:"è