<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>
<Channel Name="side" InputFile="input.root" HistoPath="side/">
  <Data HistoName="data"/>
  <Sample Name="multijet" HistoName="flat" NormalizeByTheory="False">
    <ShapeFactor Name="multijet"/>
  </Sample>
</Channel>
